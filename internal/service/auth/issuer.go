package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
)

// Only signatures made with a private key count: never `none`, never a shared secret.
var algorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// go-oidc fetches keys when it meets a new one, and otherwise keeps them for
// ever. Starting afresh this often lets a withdrawn key lapse.
const keyLifetime = 15 * time.Minute

type issuer struct {
	config *configv1.Issuer
	fetch  *fetcher

	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier
	expires  time.Time
}

func (i *issuer) authenticate(ctx context.Context, token string) (Caller, error) {
	verifier, err := i.currentVerifier(ctx)
	if err != nil {
		return Caller{}, err
	}
	verified, err := verifier.Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return Caller{}, errors.New("it has expired")
	} else if err != nil && strings.Contains(err.Error(), "fetching keys") { // go-oidc flattens the cause into text
		return Caller{}, fmt.Errorf("%w: %.200s", ErrIssuerUnreachable, err.Error())
	} else if err != nil {
		return Caller{}, fmt.Errorf("%.200s", strings.TrimPrefix(err.Error(), "oidc: "))
	}
	var claims map[string]json.RawMessage
	if err := verified.Claims(&claims); err != nil {
		return Caller{}, errors.New("its claims cannot be read")
	}
	return i.caller(claims)
}

func (i *issuer) currentVerifier(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Now().Before(i.expires) {
		return i.verifier, nil
	}
	// The key set keeps this context, so it must not end with one request.
	ctx = oidc.ClientContext(context.WithoutCancel(ctx), &http.Client{Transport: i.fetch})
	checks := &oidc.Config{ClientID: i.config.GetAudience(), SupportedSigningAlgs: algorithms}
	if keys := i.config.GetJwksUrl(); keys != "" {
		i.verifier = oidc.NewVerifier(i.config.GetUrl(), oidc.NewRemoteKeySet(ctx, keys), checks)
	} else {
		provider, err := oidc.NewProvider(ctx, i.config.GetUrl())
		if err != nil {
			return nil, fmt.Errorf("%w: %.200s", ErrIssuerUnreachable, err.Error())
		}
		i.verifier = provider.VerifierContext(ctx, checks)
	}
	i.expires = time.Now().Add(keyLifetime)
	return i.verifier, nil
}

func (i *issuer) caller(claims map[string]json.RawMessage) (Caller, error) {
	userClaim := cmp.Or(i.config.GetUserClaim(), "sub")
	users := texts(claims[userClaim])
	if len(users) != 1 || users[0] == "" || len(users[0]) > 512 || strings.ContainsFunc(users[0], unicode.IsControl) {
		return Caller{}, fmt.Errorf("it has no usable %q claim", userClaim)
	}
	if verified := strings.Trim(string(claims["email_verified"]), `"`); userClaim == "email" && verified == "false" {
		return Caller{}, errors.New("its email address is not verified")
	}
	caller := Caller{Name: i.member("user:", users[0])}
	if claim := i.config.GetGroupsClaim(); claim != "" {
		for _, group := range texts(claims[claim]) {
			caller.Groups = append(caller.Groups, i.member("group:", group))
		}
	}
	return caller, nil
}

// member names a user or group. Backstage's names already say their kind.
func (i *issuer) member(kind, name string) string {
	return kind + i.config.GetPrefix() + strings.TrimPrefix(name, kind)
}

// texts reads a claim that is one text or a list of them; nil if it is neither.
func texts(claim json.RawMessage) (list []string) {
	var one string
	if json.Unmarshal(claim, &one) == nil {
		return []string{one}
	}
	if json.Unmarshal(claim, &list) != nil {
		return nil
	}
	return list
}
