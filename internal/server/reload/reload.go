// Package reload keeps a value up to date with the files that it is made from.
package reload

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

// A Value is made from the contents of some files. A bad edit keeps the last good one.
type Value[T any] struct {
	paths   []string
	parse   func(contents [][]byte) (*T, error)
	current atomic.Pointer[T]
	// adopted is what the files held for the current value.
	adopted [][]byte
}

// Load makes the first value. The contents come in the order of the paths.
func Load[T any](parse func(contents [][]byte) (*T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{paths: paths, parse: parse}
	contents, err := v.read()
	if err != nil {
		return nil, err
	}
	return v, v.adopt(contents)
}

// Get returns the latest good value.
func (v *Value[T]) Get() *T { return v.current.Load() }

// Watch follows the files until ctx ends. It compares their contents, which
// works with every way of replacing a file, such as Kubernetes' links.
func (v *Value[T]) Watch(ctx context.Context, every time.Duration, log *slog.Logger) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	var (
		previous [][]byte
		trouble  string
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// Half of a file may well be valid, so a change must first hold still. A refused
		// version is tried again, as it may only wait for another file that it names.
		contents, err := v.read()
		if err == nil && same(contents, previous) && !same(contents, v.adopted) {
			if err = v.adopt(contents); err == nil {
				log.InfoContext(ctx, "reloaded", "files", v.paths)
			}
		}
		if err != nil && err.Error() != trouble {
			log.ErrorContext(ctx, "cannot reload; keeping the last good version", "files", v.paths, "error", err)
		}
		if previous, trouble = contents, ""; err != nil {
			trouble = err.Error()
		}
	}
}

func same(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func (v *Value[T]) read() (contents [][]byte, err error) {
	contents = make([][]byte, len(v.paths))
	for i, path := range v.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

func (v *Value[T]) adopt(contents [][]byte) error {
	value, err := v.parse(contents)
	if err == nil {
		v.adopted = contents
		v.current.Store(value)
	}
	return err
}
