package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

func TestTheServerAnswersAsItsOpenAPI3DocumentSays(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools) // which is protected from the DELETE
	call := func(method, path string) (code int, contentType string, answer []byte) {
		request, err := http.NewRequest(method, "http://"+w.server.HTTPAddr()+path, nil)
		w.must(err)
		response, err := http.DefaultClient.Do(request)
		w.must(err)
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
		w.must(err)
		return response.StatusCode, response.Header.Get("Content-Type"), answer
	}
	_, _, text := call("GET", "/openapi/v3.json")
	doc, err := openapi3.NewLoader().LoadFromData(text)
	w.must(err)
	w.must(doc.Validate(w.Context()))

	_, _, text = call("GET", "/v1/"+w.operations("")[0].GetName())
	var created struct{ Response json.RawMessage }
	w.must(json.Unmarshal(text, &created))
	response, err := http.Post("http://"+w.server.HTTPAddr()+"/v1/"+named("shop")+":plan", "application/json", bytes.NewReader(created.Response))
	w.must(err)
	w.must(response.Body.Close())
	equal(w, "sending back an operation's response, with its @type", response.StatusCode, http.StatusOK)

	fill := strings.NewReplacer("{project}", "acme-dev", "{location}", "europe-west1", "{cluster}", "shop",
		"{operation}", strings.TrimPrefix(w.operations("")[0].GetName(), "operations/"), "{rollout}", "absent")
	succeeded := 0
	for _, path := range slices.Sorted(maps.Keys(doc.Paths.Map())) {
		for method, operation := range doc.Paths.Value(path).Operations() {
			code, contentType, answer := call(method, fill.Replace(path))
			if code == http.StatusOK {
				succeeded++
			}
			described := cmp.Or(operation.Responses.Status(code), operation.Responses.Default()).Value.Content.Get(contentType)
			if described == nil {
				t.Errorf("%s answers %d in %s, which is not described", operation.OperationID, code, contentType)
				continue
			}
			var value any = string(answer)
			if strings.HasPrefix(contentType, "application/json") {
				w.must(json.Unmarshal(answer, &value))
			}
			if err := described.Schema.Value.VisitJSON(value, openapi3.VisitAsResponse()); err != nil {
				t.Errorf("%s: %v", operation.OperationID, err)
			}
		}
	}
	equal(w, "at least 20 routes answered with more than an error", succeeded >= 20, true)
}
