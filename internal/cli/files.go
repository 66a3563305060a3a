package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
)

// manifest is a cluster as a file declares it.
type manifest = document.Document[*slipwayv1.Cluster]

// readManifests reads files, folders and "-" for standard input, and reports
// every problem in all of them at once.
func (a *app) readManifests(paths []string) ([]manifest, error) {
	var (
		all      []manifest
		problems []error
	)
	for _, path := range paths {
		files, err := filesAt(path)
		problems = append(problems, err)
		for _, file := range files {
			manifests, err := readFile(a, file, document.ReadAll[*slipwayv1.Cluster])
			if err != nil && isPlanFile(file) {
				err = fmt.Errorf("%s is a saved plan; give it to apply --plan, and keep it apart from the clusters' files", file)
			}
			all, problems = append(all, manifests...), append(problems, err)
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, refusalError{err}
	}
	if len(all) == 0 {
		return nil, refusef("no cluster is declared in %s", strings.Join(paths, ", "))
	}
	if err := checkNames(all); err != nil {
		return nil, refusalError{err}
	}
	return all, nil
}

// filesAt returns path, or if it is a folder, the YAML and JSON files below it that are not hidden.
func filesAt(path string) (files []string, err error) {
	if info, notThere := os.Stat(path); notThere != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // opening it reports the error
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

// readFile gives read a file, or standard input for "-".
func readFile[T any](a *app, path string, read func(name string, r io.Reader) (T, error)) (none T, _ error) {
	if path == "-" {
		if a.stdin == nil {
			return none, errors.New("standard input can be read only once")
		}
		defer func() { a.stdin = nil }()
		return read("<stdin>", a.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return none, err
	}
	defer file.Close()
	return read(path, file)
}

func checkNames(manifests []manifest) error {
	var problems []document.Problem
	declared := map[string]*document.Source{}
	for _, m := range manifests {
		m.Message.Name = longName(m.Message.GetName())
		if first, ok := declared[m.Message.GetName()]; ok {
			problems = append(problems, m.Source.Problem("name", fmt.Sprintf("already declared at %s:%d; keep one", first.File, first.Line("name"))))
		} else if m.Message.GetName() == "" {
			problems = append(problems, m.Source.Problem("name", "missing; write projects/PROJECT/locations/LOCATION/clusters/NAME"))
		} else {
			declared[m.Message.GetName()] = m.Source
		}
	}
	if len(problems) > 0 {
		return &document.Error{Problems: problems}
	}
	return nil
}
