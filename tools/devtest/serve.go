package devtest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// stopTimeout is about twice what the server gives its workers to finish.
const stopTimeout = 2 * time.Minute

// Command returns a command for a program in bin. It gets none of the variables
// that would configure Slipway, or send its telemetry anywhere.
func Command(bin, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(bin, program), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SLIPWAY_") || strings.HasPrefix(variable, "OTEL_")
	})
	return cmd
}

// A Server is a running `server serve`.
type Server struct {
	process    *os.Process
	log        *serverLog
	http, grpc string

	ended chan struct{}
	exit  error // set before ended is closed
}

// Serve runs the server in bin on free ports, against the simulator at HOST:PORT,
// and returns once it listens. The caller must Stop it before the test ends.
func Serve(t testing.TB, bin, simulator string, flags ...string) *Server {
	t.Helper()
	if simulator == "" {
		t.Fatal("without a simulator the server would call Google Cloud")
	}
	const free = "127.0.0.1:0"
	cmd := Command(bin, "server", append([]string{"serve", "--simulator", simulator, "--http-addr", free, "--grpc-addr", free, "--log-format", "text"}, flags...)...)
	s := &Server{log: &serverLog{serving: make(chan []string, 1)}, ended: make(chan struct{})}
	cmd.Stderr = io.MultiWriter(t.Output(), s.log)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s.process = cmd.Process
	go func() {
		s.exit = cmd.Wait()
		close(s.ended)
	}()
	select {
	case found := <-s.log.serving:
		s.http, s.grpc = found[1], strings.Trim(found[2], `"`)
	case <-s.ended:
		t.Fatalf("server serve ended early: %v", s.exit)
	}
	return s
}

// HTTPAddr returns the address of REST, the console and the probes.
func (s *Server) HTTPAddr() string { return s.http }

// GRPCAddr returns the address of gRPC; "" without the API role.
func (s *Server) GRPCAddr() string { return s.grpc }

// Log returns what the server has logged so far.
func (s *Server) Log() string {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.text.String()
}

// Stop sends SIGTERM, and fails unless the server then stops cleanly. Killing it
// would leave its jobs for another process to take over a minute later.
func (s *Server) Stop() error {
	err := s.process.Signal(syscall.SIGTERM)
	select {
	case <-s.ended:
	case <-time.After(stopTimeout):
		err = errors.Join(fmt.Errorf("it still ran %v after SIGTERM", stopTimeout), s.process.Kill())
		<-s.ended
	}
	if err := errors.Join(err, s.exit); err != nil {
		return fmt.Errorf("server serve: %w", err)
	}
	return nil
}

// Kill ends the server as a crash would.
func (s *Server) Kill() error {
	err := s.process.Kill()
	<-s.ended
	return err
}

var servingLine = regexp.MustCompile(`msg=serving http=(\S+) grpc=(\S+) `)

// A serverLog keeps a server's log, and reports the line that has its addresses.
type serverLog struct {
	serving chan []string

	mu       sync.Mutex
	text     strings.Builder
	reported bool
}

func (l *serverLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Write(p)
	if !l.reported {
		if found := servingLine.FindStringSubmatch(l.text.String()); found != nil {
			l.reported = true
			l.serving <- found
		}
	}
	return len(p), nil
}
