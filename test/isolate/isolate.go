//go:build linux

// Package isolate confines a program to a network namespace that has nothing
// but loopback. gcloud and Terraform call Google and the metadata server even
// with a static token, so they run nowhere else.
package isolate

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const insideVariable = "SLIPWAY_ISOLATED"

// Enter runs this program again in a new namespace, so that every thread and
// all that they start are inside it. It returns nil only in there, and an error
// if no namespace can be had; otherwise it exits as the program inside does.
func Enter() error {
	if os.Getenv(insideVariable) != "" {
		return raiseLoopback()
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	inside := exec.Command(self, os.Args[1:]...)
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	inside.Env = append(os.Environ(), insideVariable+"=1")
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		inside.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		// The user stays who they are: PostgreSQL does not run as root, and there is no other user to turn to.
		inside.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		inside.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		inside.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN} // to bring loopback up
	}
	if err := inside.Start(); err != nil {
		return fmt.Errorf("cannot make a network namespace: %w", err)
	}
	if inside.Wait() != nil {
		os.Exit(1)
	}
	os.Exit(0)
	return nil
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
