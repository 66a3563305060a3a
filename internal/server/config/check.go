package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/admission/policy"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/openid"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

var (
	namePattern    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	hashPattern    = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
	memberPattern  = regexp.MustCompile(`^(user|group|token):\S`)
	accountPattern = regexp.MustCompile(`^[a-z0-9-]+@[a-z0-9.-]+\.gserviceaccount\.com$`)
	networkPattern = regexp.MustCompile(`^projects/[^/]+/global/networks/[^/]+$`)
)

// A checker collects what is wrong with a file, each thing with its line.
type checker struct {
	source   *document.Source
	problems []document.Problem
	warnings []document.Problem
	tokens   []string
}

func (c *checker) require(ok bool, path, format string, args ...any) {
	if !ok {
		c.problems = append(c.problems, c.source.Problem(path, fmt.Sprintf(format, args...)))
	}
}

func (c *checker) warn(path, format string, args ...any) {
	c.warnings = append(c.warnings, c.source.Problem(path, fmt.Sprintf(format, args...)))
}

func (c *checker) err() error {
	if len(c.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(c.problems, func(a, b document.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return &document.Error{Problems: c.problems}
}

func item(list string, i int) string { return fmt.Sprintf("%s[%d]", list, i) }

func checkNames[T admission.Named](c *checker, list string, all []T) {
	names := admission.Names(all)
	for i, name := range names {
		at := item(list, i) + ".name"
		c.require(namePattern.MatchString(name), at, "%q is not a name; use up to 63 letters, digits, dots, hyphens and underscores", name)
		c.require(slices.Index(names, name) == i, at, "%q is used twice; give each a name of its own", name)
	}
}

func (c *checker) auth(a *configv1.Auth) {
	for i, issuer := range a.GetIssuers() {
		at := item("auth.issuers", i)
		c.require(issuer.GetUrl() != "", at+".url", "it is required; give the `iss` of the issuer's tokens")
		c.require(issuer.GetAudience() != "", at+".audience", "it is required, or a token meant for any other service would do; give the tokens' `aud`")
		if keys := issuer.GetJwksUrl(); keys != "" {
			c.requireSecure(at+".jwksUrl", keys)
		} else if issuer.GetUrl() != "" {
			c.requireSecure(at+".url", issuer.GetUrl())
		}
	}
	checkNames(c, "auth.tokens", a.GetTokens())
	var hashes []string
	for i, token := range a.GetTokens() {
		at, hash := item("auth.tokens", i)+".sha256", strings.ToLower(token.GetSha256())
		// The value is not repeated, as it may be the token itself.
		c.require(hashPattern.MatchString(hash), at, `it must be 64 hex digits; get them with: printf %%s "$TOKEN" | sha256sum`)
		c.require(!slices.Contains(hashes, hash), at, "another token has this hash; give each its own")
		hashes = append(hashes, hash)
	}
	c.tokens = admission.Names(a.GetTokens())
	c.members("auth.admins", a.GetAdmins())
}

// requireSecure refuses an address from which keys could be swapped on the way.
func (c *checker) requireSecure(at, raw string) {
	c.require(openid.IsSecure(raw), at, "%q is not a safe place to fetch keys from; use https, or http on loopback", raw)
}

// IsLoopback reports whether a host name or address means this machine alone.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (c *checker) members(list string, members []string) {
	for i, member := range members {
		c.require(memberPattern.MatchString(member), item(list, i), "%q is not a member; write user:NAME, group:NAME or token:NAME", member)
		name, isToken := strings.CutPrefix(member, "token:")
		c.require(!isToken || slices.Contains(c.tokens, name), item(list, i), "there is no token %q; add it to auth.tokens", name)
	}
}

func (c *checker) teams(teams []*configv1.Team) {
	checkNames(c, "teams", teams)
	for i, team := range teams {
		at := item("teams", i)
		for j, project := range team.GetProjects() {
			c.requireProject(item(at+".projects", j), project)
		}
		c.members(at+".editors", team.GetEditors())
		c.members(at+".viewers", team.GetViewers())
		c.require(team.GetQuota().GetClusters() >= 0 && team.GetQuota().GetNodes() >= 0, at+".quota", "it cannot be negative; leave it out for no limit")
	}
}

func (c *checker) requireProject(at, id string) {
	c.require(spec.ValidProject(id), at, "%q is not a project id; use its id, such as acme-prod, not its name or number", id)
}

func (c *checker) projects(projects []*configv1.Project) {
	var ids []string
	for i, project := range projects {
		at := item("projects", i)
		c.requireProject(at+".id", project.GetId())
		c.require(!slices.Contains(ids, project.GetId()), at+".id", "%q is there twice; keep one", project.GetId())
		c.require(project.GetImpersonate() == "" || accountPattern.MatchString(project.GetImpersonate()), at+".impersonate",
			"%q is not a service account; use NAME@PROJECT.iam.gserviceaccount.com", project.GetImpersonate())
		ids = append(ids, project.GetId())
	}
}

func (c *checker) classes(classes []*slipwayv1.ClusterClass) (checked []admission.Class) {
	checkNames(c, "classes", classes)
	for i, class := range classes {
		at := item("classes", i) + "."
		for _, path := range field.Duplicates(class.GetSpec()) {
			c.require(false, at+string(path), "this name is used twice; give each a name of its own")
		}
		violations, tolerated := settings.All.ValidateClass(class.GetSpec(), time.Now())
		for _, violation := range violations {
			c.require(false, at+string(violation.Field), "%s", violation.Message)
		}
		for _, violation := range tolerated {
			c.warn(at+string(violation.Field), "%s", violation.Message)
		}
		checked = append(checked, admission.Class{ClusterClass: class, Digest: digest(class.GetSpec())})
	}
	return checked
}

func (c *checker) policies(policies []*configv1.Policy) (compiled []admission.Policy) {
	checkNames(c, "policies", policies)
	for i, p := range policies {
		rule, err := policy.Compile(p.GetRule())
		c.require(err == nil, item("policies", i)+".rule", "%v", err)
		c.require(p.GetMessage() != "", item("policies", i)+".message", "it is required; tell whoever violates the rule what to do")
		compiled = append(compiled, admission.Policy{Policy: p, Rule: rule})
	}
	return compiled
}

func (c *checker) approvals(rules []*configv1.ApprovalRule, auth *configv1.Auth) (compiled []admission.ApprovalRule) {
	checkNames(c, "approvals", rules)
	if len(rules) > 0 && len(auth.GetIssuers())+len(auth.GetTokens()) == 0 {
		c.warn("approvals", "without authentication every caller is the same one, so nobody can approve; add auth.tokens or auth.issuers")
	}
	for i, rule := range rules {
		at := item("approvals", i)
		when, err := policy.CompileCondition(rule.GetWhen())
		c.require(rule.GetWhen() != "", at+".when", `it is required; write "true" to hold every change`)
		c.require(rule.GetWhen() == "" || err == nil, at+".when", "%v", err)
		c.require(len(rule.GetApprovers()) > 0, at+".approvers", "there are none, so what it holds could never be approved; name a member, such as group:NAME")
		c.members(at+".approvers", rule.GetApprovers())
		compiled = append(compiled, admission.ApprovalRule{ApprovalRule: rule, When: when})
	}
	return compiled
}

// blockSizes is the prefix lengths that GKE takes for each use.
var blockSizes = map[configv1.IpPool_Use]struct{ widest, narrowest int }{
	configv1.IpPool_PODS: {9, 21}, configv1.IpPool_SERVICES: {16, 28}, configv1.IpPool_CONTROL_PLANE: {28, 28},
}

// autoSubnets is where a network in auto mode, as Google makes `default`, has its subnets.
var autoSubnets = netip.MustParsePrefix("10.128.0.0/9")

func (c *checker) pools(pools []*configv1.IpPool) (checked []admission.AddressPool) {
	for i, pool := range pools {
		at, size := item("ipPools", i), int(pool.GetSize())
		c.require(networkPattern.MatchString(pool.GetNetwork()), at+".network", "%q is not a network; use projects/PROJECT/global/networks/NAME", pool.GetNetwork())
		sizes, known := blockSizes[pool.GetUse()]
		c.require(known, at+".use", "it is required; use PODS, SERVICES or CONTROL_PLANE")
		c.require(!known || size >= sizes.widest && size <= sizes.narrowest, at+".size", "for %s, GKE takes %d to %d", pool.GetUse(), sizes.widest, sizes.narrowest)
		if pool.GetUse() == configv1.IpPool_SERVICES && size == 28 { // only a warning, as released versions load it
			c.warn(at+".size", "a cluster needs at least a /27 for its services, so these blocks will be refused; use 16 to 27")
		}
		all, err := netip.ParsePrefix(pool.GetCidr())
		if err != nil || !all.Addr().Is4() || all != all.Masked() {
			c.require(false, at+".cidr", "%q is not an IPv4 block; give its first address and its size, such as 10.64.0.0/10", pool.GetCidr())
			continue
		}
		c.require(size >= all.Bits(), at+".size", "a /%d does not fit in %s; widen the pool or narrow its blocks", size, all)
		if strings.HasSuffix(pool.GetNetwork(), "/default") && all.Overlaps(autoSubnets) {
			c.warn(at+".cidr", "the default network's subnets lie in %s, and GKE cannot create a cluster whose block meets one; take the pool from 10.0.0.0/9", autoSubnets)
		}
		for _, other := range checked {
			c.require(other.Network != pool.GetNetwork() || !other.All.Overlaps(all), at+".cidr", "it overlaps the pool %s; keep them apart", other.All)
		}
		checked = append(checked, admission.AddressPool{Network: pool.GetNetwork(), Use: pool.GetUse(), All: all, Size: size})
	}
	return checked
}
