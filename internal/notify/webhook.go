package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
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

// CheckSecret returns what is wrong with a file that should hold a secret, or nil.
func CheckSecret(file string) error {
	_, err := readSecret(file)
	return err
}

// readSecret's errors never quote the file.
func readSecret(file string) (*standardwebhooks.Webhook, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	secret := strings.Trim(string(content), "\uFEFF \t\r\n")
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil || !strings.HasPrefix(secret, "whsec_") {
		return nil, fmt.Errorf(`%s must hold one secret, whsec_ and then base64; make one with: echo "whsec_$(openssl rand -base64 32)"`, file)
	}
	return signer, nil
}

// send makes one attempt. It reads the secret anew, so that replacing the file takes effect at once.
func (w Webhook) send(ctx context.Context, feedID string, e *slipwayv1.ClusterEvent, deadline time.Time) error {
	signer, err := readSecret(w.SecretFile)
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
	out.SetSubject(e.GetCluster())
	out.SetTime(e.GetCreateTime().AsTime())
	if err := out.SetData(event.ApplicationJSON, json.RawMessage(data)); err != nil {
		return nil, err
	}
	return json.Marshal(out)
}

func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
