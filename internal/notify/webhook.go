package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// attemptTimeout is how long a receiver has to answer. Standard Webhooks asks for 15 to 30 seconds.
const attemptTimeout = 15 * time.Second

// A Webhook is a receiver of events. Its URL may hold a token, so only its name is ever shown.
type Webhook struct{ Name, URL, SecretFile, Filter string }

// A redirect would send the event to a place that nobody configured.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// shortestSecret is the length of whsec_ and 24 bytes in base64, the least that Standard Webhooks allows.
const shortestSecret = 38

// CheckSecret returns what is wrong with a file that should hold a secret, and whether that is too short to be safe.
func CheckSecret(file string) (short bool, err error) {
	secret, err := readSecret(file)
	return len(secret) < shortestSecret, err
}

// readSecret's errors quote neither the file nor its name, which may be a secret pasted in its place.
func readSecret(file string) (string, error) {
	content, err := os.ReadFile(file)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("the secret's file cannot be read: %w", pathErr.Err)
	}
	secret := strings.Trim(string(content), "\uFEFF \t\r\n")
	if _, err := standardwebhooks.NewWebhook(secret); err != nil || !strings.HasPrefix(secret, "whsec_") {
		return "", errors.New(`the file must hold one secret, whsec_ and then base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
	}
	return secret, nil
}

// send makes one attempt. It reads the secret anew, so that replacing the file takes effect at once.
func (w Webhook) send(ctx context.Context, feedID string, e *slipwayv1.ClusterEvent, deadline time.Time) error {
	secret, err := readSecret(w.SecretFile)
	if err != nil {
		return err
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	body, err := asCloudEvent(feedID, e)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(e.GetId(), now, body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", event.ApplicationCloudEventsJSON)
	request.Header.Set("User-Agent", "Slipway")
	request.Header.Set(standardwebhooks.HeaderWebhookID, e.GetId())
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // only so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered with the status %d", response.StatusCode)
	}
	return nil
}

func asCloudEvent(feedID string, e *slipwayv1.ClusterEvent) ([]byte, error) {
	data, err := protojson.Marshal(e)
	if err != nil {
		return nil, err
	}
	out := event.New()
	out.SetID(e.GetId())
	out.SetSource("urn:uuid:" + feedID)
	out.SetType("slipway.v1." + e.GetType().String())
	out.SetSubject(cmp.Or(e.GetCluster(), e.GetRollout()))
	out.SetTime(e.GetCreateTime().AsTime())
	if err := out.SetData(event.ApplicationJSON, json.RawMessage(data)); err != nil {
		return nil, err
	}
	return json.Marshal(out)
}

// withoutURL keeps only the kinds of error that cannot quote the URL, as one about a bad reply can.
func withoutURL(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the receiver did not answer within %v", attemptTimeout)
	}
	return errors.New("the receiver hung up, or did not answer in the URL's protocol")
}
