package devtest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Build builds the packages at paths such as cmd/server, and returns the folder that has the programs.
func Build(t testing.TB, paths ...string) string {
	t.Helper()
	bin := t.TempDir()
	if err := build(".", bin, paths); err != nil {
		t.Fatal(err)
	}
	return bin
}

// Programs are built when a test first asks for them, and then shared by all the tests of the run.
type Programs struct {
	// Commit is the commit to build. If it is empty, the working tree is built.
	Commit string
	// Paths are the packages, such as cmd/server.
	Paths []string

	once sync.Once
	bin  string
	err  error
}

var errNoCommit = errors.New("git does not have the commit")

// Bin returns the folder that has the programs. It skips the test if git lacks
// the commit, as a shallow clone does.
func (p *Programs) Bin(t testing.TB) string {
	t.Helper()
	p.once.Do(func() { p.err = p.build() })
	if errors.Is(p.err, errNoCommit) {
		t.Skip(p.err)
	} else if p.err != nil {
		t.Fatal(p.err)
	}
	return p.bin
}

func (p *Programs) build() error {
	// The programs outlive any one test, so they go beside the test binary, in a folder that `go test` removes.
	self, err := os.Executable()
	if err != nil {
		return err
	}
	p.bin = filepath.Join(self+".programs", p.Commit)
	if p.Commit == "" {
		return build(".", p.bin, p.Paths)
	}
	source, err := os.MkdirTemp("", "slipway-"+p.Commit)
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	if err := extract(p.Commit, source); err != nil {
		return err
	}
	return build(source, p.bin, p.Paths)
}

// extract writes the files of a commit to a folder.
func extract(commit, folder string) error {
	if _, err := run(".", nil, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return fmt.Errorf("%w: %w", errNoCommit, err)
	}
	root, err := run(".", nil, "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	archive, err := run(strings.TrimSpace(string(root)), nil, "git", "archive", commit)
	if err != nil {
		return err
	}
	_, err = run(folder, archive, "tar", "-xf", "-")
	return err
}

func build(source, bin string, paths []string) error {
	// Without symbols, linking takes half the time.
	args := []string{"build", "-ldflags=-s -w", "-o", bin + string(filepath.Separator)}
	for _, path := range paths {
		args = append(args, "github.com/slipway/slipway/"+path)
	}
	_, err := run(source, nil, "go", args...)
	return err
}

func run(dir string, input []byte, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return output, nil
}
