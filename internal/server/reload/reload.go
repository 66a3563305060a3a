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
	// seen is what the files last held, whether or not that was good.
	seen [][]byte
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
	var previous [][]byte
	for unreadable := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		contents, err := v.read()
		if err != nil && !unreadable {
			log.ErrorContext(ctx, "cannot reload; keeping the last good version", "files", v.paths, "error", err)
		}
		// Half of a file may well be valid, so a change must first hold still.
		steady := same(contents, previous)
		if unreadable, previous = err != nil, contents; unreadable || !steady || same(contents, v.seen) {
			continue
		}
		if err := v.adopt(contents); err != nil {
			log.ErrorContext(ctx, "cannot reload; keeping the last good version", "files", v.paths, "error", err)
		} else {
			log.InfoContext(ctx, "reloaded", "files", v.paths)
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
	v.seen = contents
	value, err := v.parse(contents)
	if err == nil {
		v.current.Store(value)
	}
	return err
}
