package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/openid"
	"github.com/slipway/slipway/internal/server/config"
	"github.com/slipway/slipway/internal/server/reload"
	"github.com/slipway/slipway/internal/service/auth"
	"github.com/slipway/slipway/internal/service/gateway"
)

// settings is one version of the configuration file, ready for use.
type settings struct {
	*config.Config
	tokens *auth.Authenticator
}

// loadConfig reads the configuration file, or takes an empty one. It refuses
// any version that would leave the API open when that is not allowed.
func (s *Server) loadConfig(c Config) (func() *settings, error) {
	var paths []string
	if c.ConfigFile != "" {
		paths = append(paths, c.ConfigFile)
	}
	var keys auth.KeyCache // outlives each version, so that a reload does not depend on the issuers being up
	file, err := reload.Load(func(contents [][]byte) (*settings, error) {
		var content []byte
		if len(contents) > 0 {
			content = contents[0]
		}
		parsed, err := config.Parse(c.ConfigFile, content)
		if err != nil {
			return nil, err
		}
		parsed.Rules.InspectAll = c.InspectAll
		loaded := &settings{Config: parsed, tokens: auth.New(parsed.Auth, &keys)}
		if c.API && !loaded.tokens.Configured() {
			if err := checkAnonymous(c); err != nil {
				return nil, err
			}
		}
		if err := checkPublicURL(c, parsed); err != nil {
			return nil, err
		}
		for _, warning := range parsed.Warnings {
			c.Log.Warn("the configuration is likely to cause failures", "problem", warning.String())
		}
		return loaded, nil
	}, paths...)
	if err != nil {
		return nil, err
	}
	s.watchers = append(s.watchers, file.Watch)
	return file.Get, nil
}

// CheckFiles loads the configuration and the certificate as Start would. An API
// without authentication is among its warnings, though Start refuses that.
func CheckFiles(c Config) (_ *config.Config, warnings []string, err error) {
	var s Server
	current, err := s.loadConfig(Config{ConfigFile: c.ConfigFile, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range current().Warnings {
		warnings = append(warnings, warning.String())
	}
	if err := checkAnonymous(c); err != nil && c.API && !current().tokens.Configured() {
		warnings = append(warnings, "with these flags `serve` will not start: "+err.Error())
	}
	if err := checkPublicURL(c, current().Config); err != nil {
		warnings = append(warnings, "with these flags `serve` will not start: "+err.Error())
	}
	_, err = s.loadTLS(c)
	return current().Config, warnings, err
}

func checkAnonymous(c Config) error {
	if !c.AllowAnonymous {
		return errors.New("there is no authentication; add auth.issuers or auth.tokens to the --config file, or pass --insecure-no-auth to let in anyone on this machine")
	}
	for flag, addr := range map[string]string{"--http-addr": c.HTTPAddr, "--grpc-addr": c.GRPCAddr} {
		if !config.IsLoopback(hostOf(addr)) {
			return fmt.Errorf("%s is %q, but without authentication only loopback is served; use 127.0.0.1, or configure authentication", flag, addr)
		}
	}
	return nil
}

// checkPublicURL refuses to sign browsers in where their cookies would cross a network in the clear.
func checkPublicURL(c Config, file *config.Config) error {
	if !c.API || file.ConsoleClient == nil || openid.IsSecure(c.PublicURL) || c.PublicURL == "" && config.IsLoopback(hostOf(c.HTTPAddr)) {
		return nil
	}
	return errors.New("auth.signIn needs --public-url, the https address at which people reach the console")
}

func hostOf(addr string) string {
	if host, _, err := net.SplitHostPort(addr); err == nil {
		return host
	}
	return strings.Trim(addr, "[]")
}

// loadTLS returns nil if there is no certificate.
func (s *Server) loadTLS(c Config) (*tls.Config, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		return nil, nil
	}
	if c.TLSCert == "" || c.TLSKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together; pass both")
	}
	pair, err := reload.Load(func(contents [][]byte) (*tls.Certificate, error) {
		certificate, err := tls.X509KeyPair(contents[0], contents[1])
		return &certificate, err
	}, c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("load --tls-cert and --tls-key: %w", err)
	}
	s.watchers = append(s.watchers, pair.Watch)
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.Get(), nil }}, nil
}

// guardBrowsers keeps web pages from driving the API with a visitor's standing:
// a session's or a proxy's cookie, or just being on this machine.
func guardBrowsers(next http.Handler, anonymous func() bool, log *slog.Logger) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch origin := r.Header.Get("Origin"); {
		case anonymous() && !config.IsLoopback(hostOf(r.Host)): // a page whose name now resolves to loopback
			err = fault.New(fault.PermissionDenied, "", "without authentication, only requests for localhost are served, not %.100q", r.Host)
		case origins.Check(r) != nil, anonymous() && origin != "" && !strings.HasSuffix(origin, "://"+r.Host):
			err = fault.New(fault.PermissionDenied, "", "a page from %.100q may not call this API; call it from a server", origin)
		default:
			next.ServeHTTP(w, r)
			return
		}
		log.WarnContext(r.Context(), "request", "path", r.URL.Path, "code", "PermissionDenied", "error", err)
		gateway.WriteError(w, err)
	})
}
