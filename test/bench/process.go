//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// The fields of /proc/PID/stat, counted from the one after the command's name.
const (
	statParent = 1
	// Four times follow: in user and system mode, of the process and of its ended children.
	statTimes = 11
	statTick  = 10 * time.Millisecond
)

func stat(pid int) ([]string, error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil, err
	}
	return strings.Fields(string(content[strings.LastIndexByte(string(content), ')')+1:])), nil
}

func parentOf(pid int) (int, error) {
	fields, err := stat(pid)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(fields[statParent])
}

// cpu returns the CPU time so far of the server and all of PostgreSQL.
func (r *rig) cpu() (total time.Duration) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range all {
		pid, _ := strconv.Atoi(filepath.Base(path))
		fields, err := stat(pid)
		if err != nil || (pid != r.server.Process.Pid && pid != r.postmaster && fields[statParent] != strconv.Itoa(r.postmaster)) {
			continue
		}
		for _, field := range fields[statTimes : statTimes+4] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * statTick
		}
	}
	return total
}

// peakMiB returns the most memory that the server has had resident.
func (r *rig) peakMiB() (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.server.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(peak, &kib)
	return kib >> 10, err
}
