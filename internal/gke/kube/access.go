// Package kube reads the objects inside a cluster, through its Kubernetes API. It only ever lists.
package kube

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"k8s.io/client-go/transport"
)

// connectTimeout is short, as a private control plane drops packets instead of refusing them.
const connectTimeout = 4 * time.Second

// An Access is the way into one cluster's API.
type Access struct {
	URL string
	// Token is a bearer token, unless it is empty.
	Token string
	// Transport carries the calls.
	Transport http.RoundTripper
	// byDNS is whether it leads through Google's front end, which takes a permission of its own.
	byDNS bool
}

// AccessTo returns the way into a cluster: its DNS endpoint where that is open, and else its IP endpoint.
func AccessTo(cluster *containerpb.Cluster, token string) (Access, error) {
	verified := &tls.Config{MinVersion: tls.VersionTLS12}
	a := Access{Token: token, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: verified, TLSHandshakeTimeout: connectTimeout, ForceAttemptHTTP2: true,
	}}
	endpoints := cluster.GetControlPlaneEndpointsConfig()
	if dns := endpoints.GetDnsEndpointConfig(); dns.GetAllowExternalTraffic() && dns.GetEndpoint() != "" {
		a.URL, a.byDNS = "https://"+dns.GetEndpoint(), true // its certificate is from a public authority, and not the cluster's
		return a, nil
	}
	host := cluster.GetEndpoint()
	if ip := endpoints.GetIpEndpointsConfig(); host == "" || ip != nil && ip.Enabled != nil && !ip.GetEnabled() {
		return a, errors.New("the cluster has no endpoint that Slipway can use; set controlPlane.dnsEndpoint to true")
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		host = "[" + host + "]"
	}
	authority, _ := base64.StdEncoding.DecodeString(cluster.GetMasterAuth().GetClusterCaCertificate()) // if it is malformed, the check below fails
	if verified.RootCAs = x509.NewCertPool(); !verified.RootCAs.AppendCertsFromPEM(authority) {
		return a, errors.New("GKE shows no certificate authority for the cluster, so its endpoint cannot be verified")
	}
	a.URL = "https://" + host
	return a, nil
}

// client follows no redirect, which would take the token elsewhere.
func (a Access) client() *http.Client {
	var carrier http.RoundTripper = boundedReplies{a.Transport}
	if a.Token != "" {
		carrier = transport.NewBearerAuthRoundTripper(a.Token, carrier)
	}
	return &http.Client{Transport: carrier, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// boundedReplies cuts a reply off at maxPageBytes.
type boundedReplies struct{ http.RoundTripper }

func (b boundedReplies) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := b.RoundTripper.RoundTrip(r)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, maxPageBytes)
	}
	return reply, err
}
