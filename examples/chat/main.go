// Command chat receives Slipway's webhooks, and posts each event to a chat channel.
// It suits the incoming webhooks of Slack, Mattermost and Google Chat.
//
//	CHAT_URL=https://hooks.example.com/... go run ./examples/chat -secret-file chat.secret
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8090", "where to listen")
	secretFile := flag.String("secret-file", "chat.secret", "the file that Slipway's webhook has as its secretFile")
	flag.Parse()
	// The URL is a credential, so it comes from the environment and stays out of the log.
	log.Fatal(serve(*addr, *secretFile, os.Getenv("CHAT_URL")))
}

func serve(addr, secretFile, chatURL string) error {
	if chatURL == "" {
		return errors.New("set CHAT_URL to the channel's incoming webhook")
	}
	secret, err := os.ReadFile(secretFile)
	if err != nil {
		return err
	}
	verifier, err := standardwebhooks.NewWebhook(strings.TrimSpace(string(secret)))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Println("listening on", listener.Addr())
	server := &http.Server{Handler: relay{verifier, chatURL}, ReadTimeout: 10 * time.Second}
	return server.Serve(listener)
}

type relay struct {
	verifier *standardwebhooks.Webhook
	chatURL  string
}

func (r relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, 4<<20))
	if err != nil || r.verifier.Verify(body, request.Header) != nil {
		http.Error(w, "the signature is wrong", http.StatusUnauthorized)
		return
	}
	var envelope event.Event
	happened := &slipwayv1.ClusterEvent{}
	// A newer Slipway may send more fields.
	if json.Unmarshal(body, &envelope) != nil || (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(envelope.Data(), happened) != nil {
		http.Error(w, "this is no event of Slipway's", http.StatusBadRequest)
		return
	}
	// Any answer but success makes Slipway send the event again, so none is lost while the chat is down.
	if err := r.post(request.Context(), happened); err != nil {
		log.Print(err)
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

// plain keeps a user's text from becoming a mention or a link.
var plain = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "`", "'")

func (r relay) post(ctx context.Context, e *slipwayv1.ClusterEvent) error {
	text := fmt.Sprintf("%s in %s, by %s\n```%s```", e.GetType(), e.GetCluster(), plain.Replace(e.GetActor()), plain.Replace(e.GetMessage()))
	body, err := json.Marshal(map[string]string{"text": text})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.chatURL, bytes.NewReader(body))
	if err != nil {
		return errors.New("CHAT_URL is no URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("the chat cannot be reached: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the chat answered with the status %d", response.StatusCode)
	}
	return nil
}
