package localpg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

func ping(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Ping(ctx)
}

func TestServerRunsUntilClosed(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	server, err := Start(ctx)
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	url := server.URL()
	if err := ping(t.Context(), url); err != nil {
		t.Errorf("after the start's context ended: %v", err)
	}
	if err := server.Close(); err != nil {
		t.Fatal(err)
	}
	if ping(t.Context(), url) == nil {
		t.Error("the server still answers after Close")
	}
}

func TestKilledOwnerLeavesNothing(t *testing.T) {
	t.Parallel()
	if os.Getenv("BE_THE_OWNER") != "" {
		server, err := Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(server.URL(), server.postgres.Info().WorkDir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), "BE_THE_OWNER=1")
	stdin, _ := owner.StdinPipe()
	defer stdin.Close()
	stdout, _ := owner.StdoutPipe()
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	var url, workspace string
	if _, err := fmt.Fscanln(bufio.NewReader(stdout), &url, &workspace); err != nil {
		t.Fatal(err)
	}
	if err := ping(t.Context(), url); err != nil {
		t.Fatal(err)
	}

	if err := owner.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = owner.Wait()
	// The supervisor is not our child, so nothing signals its end.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(workspace); errors.Is(err, fs.ErrNotExist) {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s is still there", workspace)
		}
	}
	if ping(t.Context(), url) == nil {
		t.Error("the server outlived its owner")
	}
}
