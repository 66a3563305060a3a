package store

import (
	"testing"

	"github.com/slipway/slipway/internal/fault"
)

func FuzzCursor(f *testing.F) {
	ours, theirs := Feed{ID: "ours"}, Feed{ID: "theirs"}
	f.Add(ours.cursor(7), int64(0))
	f.Add(ours.cursor(7)+"=", int64(1)<<62)
	f.Add(theirs.cursor(7), int64(-1))
	f.Fuzz(func(t *testing.T, text string, sequence int64) {
		switch read, err := ours.parseCursor(text); {
		case err == nil && ours.cursor(read) != text:
			t.Errorf("%q was taken for the cursor %q", text, ours.cursor(read))
		case err != nil && fault.ReasonOf(err) != fault.InvalidRequest:
			t.Errorf("an error that is not the caller's: %v", err)
		}
		if read, err := ours.parseCursor(ours.cursor(sequence)); read != sequence || err != nil {
			t.Errorf("the cursor at %d reads as %d, %v", sequence, read, err)
		}
		if _, err := ours.parseCursor(theirs.cursor(sequence)); err == nil {
			t.Errorf("another database's cursor at %d was taken", sequence)
		}
	})
}
