package idptest

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

var errUnknown = errors.New("the provider knows of no such thing")

// storage keeps the provider's state in memory.
type storage struct {
	op.Storage // nil: the methods left to it serve endpoints that Slipway never calls
	key        signingKey

	mu         sync.Mutex
	lifetime   time.Duration
	lastExpiry time.Time
	refreshes  int
	groups     map[string][]string // by user
	requests   map[string]request  // by id
	devices    map[string]*device  // by device code
	grants     map[string]*grant   // by every refresh token that each has had
}

func newStorage(key *rsa.PrivateKey) *storage {
	return &storage{
		key: signingKey{key}, lifetime: time.Hour,
		groups: map[string][]string{}, requests: map[string]request{}, devices: map[string]*device{}, grants: map[string]*grant{},
	}
}

func (s *storage) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *storage) SigningKey(context.Context) (op.SigningKey, error) { return s.key, nil }

func (s *storage) KeySet(context.Context) ([]op.Key, error) { return []op.Key{publicKey{s.key}}, nil }

func (s *storage) SignatureAlgorithms(context.Context) ([]jose.SignatureAlgorithm, error) {
	return []jose.SignatureAlgorithm{s.key.SignatureAlgorithm()}, nil
}

func (s *storage) GetClientByClientID(_ context.Context, id string) (op.Client, error) {
	if id != publicClient && id != confidentialClient {
		return nil, errUnknown
	}
	defer s.lock()()
	return client{id, s.lifetime}, nil
}

func (s *storage) AuthorizeClientIDSecret(_ context.Context, id, secret string) error {
	if id != confidentialClient || secret != clientSecret {
		return errUnknown
	}
	return nil
}

func (s *storage) CreateAuthRequest(_ context.Context, asked *oidc.AuthRequest, _ string) (op.AuthRequest, error) {
	if asked.CodeChallengeMethod != oidc.CodeChallengeMethodS256 {
		return nil, oidc.ErrInvalidRequest().WithDescription("PKCE with S256 is required")
	}
	defer s.lock()()
	r := request{id: rand.Text(), asked: asked}
	s.requests[r.id] = r
	return r, nil
}

func (s *storage) AuthRequestByID(_ context.Context, id string) (op.AuthRequest, error) {
	defer s.lock()()
	if r, ok := s.requests[id]; ok {
		return r, nil
	}
	return nil, errUnknown
}

func (s *storage) SaveAuthCode(_ context.Context, id, code string) error {
	defer s.lock()()
	r := s.requests[id]
	r.code = code
	s.requests[id] = r
	return nil
}

func (s *storage) AuthRequestByCode(_ context.Context, code string) (op.AuthRequest, error) {
	defer s.lock()()
	for _, r := range s.requests {
		if r.Done() && r.code == code {
			return r, nil
		}
	}
	return nil, errUnknown
}

func (s *storage) DeleteAuthRequest(_ context.Context, id string) error {
	defer s.lock()()
	delete(s.requests, id)
	return nil
}

func (s *storage) StoreDeviceAuthorization(_ context.Context, clientID, deviceCode, userCode string, expires time.Time, scopes []string) error {
	defer s.lock()()
	s.devices[deviceCode] = &device{userCode, op.DeviceAuthorizationState{ClientID: clientID, Audience: []string{clientID}, Scopes: scopes, Expires: expires}}
	return nil
}

func (s *storage) GetDeviceAuthorizatonState(_ context.Context, clientID, deviceCode string) (*op.DeviceAuthorizationState, error) {
	defer s.lock()()
	if d, ok := s.devices[deviceCode]; ok && d.state.ClientID == clientID {
		return new(d.state), nil
	}
	return nil, errUnknown
}

func (s *storage) CreateAccessToken(context.Context, op.TokenRequest) (id string, expiry time.Time, _ error) {
	defer s.lock()()
	return rand.Text(), time.Now().Add(s.lifetime), nil
}

func (s *storage) CreateAccessAndRefreshTokens(_ context.Context, r op.TokenRequest, used string) (id, refreshToken string, expiry time.Time, _ error) {
	defer s.lock()()
	g := s.grants[used]
	switch signedIn, ok := r.(op.IDTokenRequest); {
	case used == "" && ok:
		g = &grant{IDTokenRequest: signedIn}
	case s.works(used):
		s.refreshes++
	default:
		return "", "", time.Time{}, oidc.ErrInvalidGrant()
	}
	g.refreshToken = rand.Text()
	s.grants[g.refreshToken] = g
	return rand.Text(), g.refreshToken, time.Now().Add(s.lifetime), nil
}

// works ends the grant of a refresh token that has been used before.
func (s *storage) works(refreshToken string) bool {
	g, ok := s.grants[refreshToken]
	if ok && g.refreshToken != refreshToken {
		g.refreshToken = ""
		return false
	}
	return ok
}

func (s *storage) TokenRequestByRefreshToken(_ context.Context, token string) (op.RefreshTokenRequest, error) {
	defer s.lock()()
	if !s.works(token) {
		return nil, op.ErrInvalidRefreshToken
	}
	return s.grants[token], nil
}

func (s *storage) GetRefreshTokenInfo(_ context.Context, _, token string) (user, tokenID string, _ error) {
	defer s.lock()()
	if g, ok := s.grants[token]; ok {
		return g.GetSubject(), token, nil
	}
	return "", "", op.ErrInvalidRefreshToken
}

func (s *storage) RevokeToken(_ context.Context, token, _, clientID string) *oidc.Error {
	defer s.lock()()
	if g, ok := s.grants[token]; ok && g.GetClientID() == clientID {
		g.refreshToken = ""
	}
	return nil
}

// SetUserinfoFromScopes is called once for each ID token, just before it is signed.
func (s *storage) SetUserinfoFromScopes(_ context.Context, info *oidc.UserInfo, user, _ string, scopes []string) error {
	defer s.lock()()
	s.lastExpiry = time.Now().Add(s.lifetime)
	info.Subject = user
	if slices.Contains(scopes, oidc.ScopeEmail) {
		info.Email, info.EmailVerified = user+"@example.com", true
	}
	groups, ok := s.groups[user]
	if !ok {
		groups = []string{"staff"}
	}
	if slices.Contains(scopes, "groups") {
		info.AppendClaims("groups", groups)
	}
	return nil
}
