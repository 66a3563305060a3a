package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/service/gateway"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/store/query"
)

// An entity is a cluster as Backstage's catalog and its Kubernetes plugin want it.
type entity struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct {
		Name, Title string
		Description string `yaml:",omitempty"`
		Annotations map[string]string
		Links       []map[string]string
	}
	Spec struct{ Type, Owner string }
}

// GetCatalog implements slipwayv1.ClusterServiceServer.
func (s *Service) GetCatalog(ctx context.Context, r *slipwayv1.GetCatalogRequest) (*httpbody.HttpBody, error) {
	c := callOf(ctx)
	request := store.ClusterList{Request: query.Request{Filter: r.GetFilter(), PageSize: query.MaxPageSize}, Reach: c.reach(), Rules: RulesOf(c.rules), NoTotal: true}
	part := metadata.ValueFromIncomingContext(ctx, gateway.PartKey)
	if request.PageToken = cmp.Or(part...); request.PageToken == "" {
		if current, err := s.tagCatalog(ctx, request); current || err != nil {
			return &httpbody.HttpBody{}, err
		}
	}
	var out bytes.Buffer
	for more := true; more; more = request.PageToken != "" && part == nil {
		page, err := s.Store.ListClusters(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, view := range page.Items {
			if host, _ := apiServerOf(view.GetStatus()); host == "" {
				continue
			}
			out.WriteString("---\n")
			encoder := yaml.NewEncoder(&out)
			if err := errors.Join(encoder.Encode(s.entityOf(view.Cluster)), encoder.Close()); err != nil {
				return nil, err
			}
		}
		request.PageToken = page.NextToken
	}
	file := &httpbody.HttpBody{ContentType: "application/yaml", Data: out.Bytes()}
	if request.PageToken == "" {
		return file, nil
	}
	return file, grpc.SetHeader(ctx, metadata.Pairs(gateway.PartKey, request.PageToken))
}

// catalogTagLifetime bounds how long a reader's copy can lack what the digest misses: a new form
// of entity, or a cluster that left the filter and came back while the parts were sent.
const catalogTagLifetime = time.Hour

// tagCatalog sends an ETag that holds until one of the catalog's clusters changes, and reports whether the caller's copy has it.
func (s *Service) tagCatalog(ctx context.Context, list store.ClusterList) (current bool, err error) {
	digest, err := s.Store.DigestOf(ctx, store.Selection{Reach: list.Reach, Rules: list.Rules, Filter: list.Filter})
	if err != nil {
		return false, err
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", digest, time.Now().Truncate(catalogTagLifetime).Unix()))
	tag := fmt.Sprintf(`W/"%x"`, sum[:12])
	return slices.Contains(metadata.ValueFromIncomingContext(ctx, gateway.IfNoneMatchKey), tag), grpc.SetHeader(ctx, metadata.Pairs(gateway.ETagKey, tag))
}

func (s *Service) entityOf(c *slipwayv1.Cluster) entity {
	e := entity{APIVersion: "backstage.io/v1alpha1", Kind: "Resource"}
	// Short names repeat across projects, and full ones are too long for Backstage.
	id, place := path.Base(c.GetName()), sha256.Sum256([]byte(c.GetName()))
	e.Metadata.Name, e.Metadata.Title = fmt.Sprintf("%s-%x", id, place[:4]), id
	e.Metadata.Description = c.GetEffectiveSpec().GetDescription()
	host, certificate := apiServerOf(c.GetStatus())
	// The Kubernetes plugin skips an entity that lacks one of its three, so an empty certificate stays.
	e.Metadata.Annotations = map[string]string{
		"kubernetes.io/api-server":                       "https://" + host,
		"kubernetes.io/api-server-certificate-authority": certificate,
		"kubernetes.io/auth-provider":                    "google",
		"slipway/name":                                   c.GetName(),
	}
	parts := strings.Split(c.GetName(), "/")
	e.Metadata.Links = []map[string]string{{"title": "Slipway", "url": s.PublicURL + "/#/" + path.Join("clusters", parts[1], parts[3], id)}}
	e.Spec.Type, e.Spec.Owner = "kubernetes-cluster", "group:"+cmp.Or(c.GetTeam(), "unknown")
	return e
}
