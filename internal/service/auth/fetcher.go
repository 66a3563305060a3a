package auth

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	fetchTimeout  = 5 * time.Second
	maxFetchBytes = 1 << 20
	// Anyone can send a token with an unknown key, and each would cause a fetch.
	refetchEvery = 10 * time.Second
	refetchBurst = 3
	// While an issuer is down, its last answer serves for this long.
	maxStaleness = 6 * time.Hour
)

// A fetcher is the http.RoundTripper for one issuer's documents. It limits how
// often each is fetched, and in between repeats the last answer.
type fetcher struct {
	mu        sync.Mutex
	documents map[string]*fetched
}

type fetched struct {
	limiter *rate.Limiter
	body    []byte
	at      time.Time
	err     error // of the latest attempt
}

// A KeyCache keeps what was fetched from each issuer, for one Authenticator after
// another. Its zero value is empty. New must not be called on it concurrently.
type KeyCache struct{ byIssuer map[string]*fetcher }

func (k *KeyCache) of(issuer string) *fetcher {
	if k.byIssuer == nil {
		k.byIssuer = map[string]*fetcher{}
	}
	if k.byIssuer[issuer] == nil {
		k.byIssuer[issuer] = &fetcher{documents: map[string]*fetched{}}
	}
	return k.byIssuer[issuer]
}

func (f *fetcher) RoundTrip(request *http.Request) (*http.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	url := request.URL.String()
	if f.documents[url] == nil {
		f.documents[url] = &fetched{limiter: rate.NewLimiter(rate.Every(refetchEvery), refetchBurst)}
	}
	d := f.documents[url]
	if d.limiter.Allow() {
		var body []byte
		if body, d.err = download(request.Context(), url); d.err == nil {
			d.body, d.at = body, time.Now()
		}
	}
	if d.err != nil && time.Since(d.at) > maxStaleness {
		return nil, d.err
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(d.body)), Request: request,
	}, nil
}

func download(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer was %s", response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxFetchBytes))
}
