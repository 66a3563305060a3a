//go:build interop && linux

// Package interop runs Google's own command line and Terraform, unchanged, against the simulator.
//
// Both tools call Google and the metadata server even with a static token. So the tests run in a
// network namespace that has nothing but loopback, and skip where they cannot have one.
package interop

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const insideVariable = "SLIPWAY_INTEROP_ISOLATED"

// errNotIsolated says why no tool may run. It is nil only once the namespace has been checked.
var errNotIsolated = errors.New("the tests did not enter a network namespace")

// TestMain runs the test binary again in a new network namespace, so that every thread, the
// simulator and all that they start are inside it.
func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		errNotIsolated = raiseLoopback()
		m.Run()
		return
	}
	inside := exec.Command("/proc/self/exe", os.Args[1:]...)
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	inside.Env = append(os.Environ(), insideVariable+"=1")
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		inside.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		inside.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		inside.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := inside.Start(); err != nil {
		errNotIsolated = fmt.Errorf("cannot make a network namespace: %w", err)
		m.Run()
		return
	}
	if inside.Wait() != nil {
		os.Exit(1)
	}
}

// raiseLoopback brings loopback up, after making sure that nothing else is.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range interfaces {
		if link.Flags&net.FlagUp != 0 && link.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("interface %s leads out of the namespace", link.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
