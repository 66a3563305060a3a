package console

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
)

const maxGKEBytes = 64 << 10

// gkeReading is what was typed for a spec's `gke` fields, read as a file would be.
type gkeReading struct {
	Value *structpb.Struct `json:"value,omitempty"`
	// Lines has the line of each field, by a path such as autoscaling.autoscalingProfile.
	Lines    map[string]int `json:"lines"`
	Problems []gkeProblem   `json:"problems,omitempty"`
}

type gkeProblem struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// readGKE turns YAML into JSON, so that the console needs no parser of its own. It reads and stores nothing else.
func readGKE(w http.ResponseWriter, r *http.Request) {
	reading := gkeReading{Lines: map[string]int{}}
	if text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxGKEBytes)); err != nil {
		reading.Problems = []gkeProblem{{Message: "more than 64 KiB; change these fields with a file"}}
	} else {
		reading.read(string(text))
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = json.NewEncoder(w).Encode(reading) // fails only if the caller has left
}

func (g *gkeReading) read(text string) {
	// The text goes below a line of ours, so its own lines are one less than the reader's.
	var spec slipwayv1.ClusterSpec
	source, err := document.Read("", strings.NewReader("gke:\n "+strings.ReplaceAll(text, "\n", "\n ")), &spec)
	if bad, ok := errors.AsType[*document.Error](err); ok {
		for _, problem := range bad.Problems {
			g.Problems = append(g.Problems, gkeProblem{Line: max(1, problem.Line-1), Message: problem.Message})
		}
		return
	}
	g.Value = spec.GetGke()
	g.noteLines(source, "", g.Value)
}

func (g *gkeReading) noteLines(source *document.Source, prefix string, object *structpb.Struct) {
	for name, value := range object.GetFields() {
		g.Lines[prefix+name] = source.Line("gke."+prefix+name) - 1
		g.noteLines(source, prefix+name+".", value.GetStructValue())
	}
}
