package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/inspect"
)

// The bounds of one reading. docs/inspection.md lists them.
const (
	Timeout      = 20 * time.Second
	MaxObjects   = 200_000
	MaxPeerPorts = 1_000_000
	pageSize     = 500
	maxPageBytes = 64 << 20
)

// ConnectPermission is what the DNS endpoint takes, beside the permission to list each kind.
const ConnectPermission = "container.clusters.connect"

// codecs knows only the kinds that the rules read. The usual clientset would build in every API there is.
var codecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	for _, kind := range inspect.Kinds {
		scheme.AddKnownTypes(kind.Resource.GroupVersion(), kind.NewList())
		metav1.AddToGroupVersion(scheme, kind.Resource.GroupVersion())
	}
	return serializer.NewCodecFactory(scheme).WithoutConversion()
})

// Read lists every object of the kinds, and returns what the rules need of them, and how many there
// were. It never returns a part of them. Its error is for people, and says the way out.
func Read(ctx context.Context, a Access, kinds []inspect.Kind) (*inspect.Objects, int, error) {
	ctx, cancel := context.WithTimeout(logr.NewContext(ctx, logr.Discard()), Timeout) // what client-go logs, it also returns
	defer cancel()
	client, err := rest.UnversionedRESTClientForConfigAndClient(&rest.Config{
		Host: a.URL, QPS: -1, WarningHandler: rest.NoWarnings{},
		ContentConfig: rest.ContentConfig{
			NegotiatedSerializer: codecs(), AcceptContentTypes: runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON,
		},
	}, a.client())
	if err != nil {
		return nil, 0, err
	}
	r := reading{client: client}
	for _, kind := range kinds {
		if err := r.list(ctx, kind); err != nil {
			return nil, 0, a.explain(err, kind)
		}
	}
	return &r.objects, r.count, nil
}

type reading struct {
	client  *rest.RESTClient
	objects inspect.Objects
	count   int
}

var (
	errTooMany      = fmt.Errorf("the cluster has more than %d objects of the kinds that the rules need, which is the limit", MaxObjects)
	errTooManyPeers = fmt.Errorf("the cluster's NetworkPolicies have more than %d pairs of a peer and a port, which is the limit; use wider blocks and ranges of ports", MaxPeerPorts)
)

func (r *reading) list(ctx context.Context, kind inspect.Kind) error {
	root := "/apis"
	if kind.Resource.Group == "" {
		root = "/api"
	}
	for next := ""; ; {
		request := r.client.Get().Prefix(root, kind.Resource.GroupVersion().String()).Resource(kind.Resource.Resource).Param("limit", strconv.Itoa(pageSize))
		if next != "" {
			request.Param("continue", next)
		}
		page := kind.NewList()
		if err := request.Do(ctx).Into(page); err != nil {
			return err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return err
		}
		r.count += meta.LenList(page)
		if left := list.GetRemainingItemCount(); r.count > MaxObjects || left != nil && int64(r.count)+*left > MaxObjects {
			return errTooMany
		}
		if r.objects.Add(page); r.objects.PeerPorts() > MaxPeerPorts {
			return errTooManyPeers
		}
		if next = list.GetContinue(); next == "" {
			return nil
		}
	}
}

func (a Access) explain(err error, kind inspect.Kind) error {
	const (
		grant = "grant Slipway the role in deploy/iam/inspection.yaml"
		route = "give Slipway a route to it and a place among its authorized networks, or set controlPlane.dnsEndpoint to true"
	)
	resource := kind.Resource.Resource
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	network, onNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, errTooMany), errors.Is(err, errTooManyPeers):
		return err
	case apierrors.IsForbidden(err) && a.byDNS:
		return fmt.Errorf("listing %s is forbidden, for lack of %s or of %s; %s", resource, kind.Permission, ConnectPermission, grant)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("listing %s is forbidden, for lack of %s; %s", resource, kind.Permission, grant)
	case apierrors.IsUnauthorized(err):
		return errors.New("the cluster's API does not accept Slipway's credentials; `server doctor` checks them")
	case onNetwork && network.Op == "dial":
		return fmt.Errorf("the cluster's API cannot be reached (%w); %s", network, route)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the cluster's API did not list its %s within the %v that an inspection may take; try again, and check that it answers others", resource, Timeout)
	case tooLarge:
		return fmt.Errorf("a page of %d %s is more than %d MiB, which is the limit", pageSize, resource, maxPageBytes>>20)
	default:
		return fmt.Errorf("listing %s failed: %.500s", resource, err.Error())
	}
}
