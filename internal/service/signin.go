package service

import (
	"context"

	signinv1 "github.com/slipway/slipway/gen/slipway/signin/v1"
	"github.com/slipway/slipway/internal/fault"
)

// GetProvider implements signinv1.SignInServiceServer.
func (s *Service) GetProvider(context.Context, *signinv1.GetProviderRequest) (*signinv1.Provider, error) {
	provider := s.Config().CLIProvider
	if provider == nil {
		return nil, fault.New(fault.NotFound, "", "this server has no sign-in for programs; its configuration needs auth.signIn, with a client that has no secret")
	}
	return provider, nil
}
