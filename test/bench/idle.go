//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"time"
)

// idle counts the statements of a worker that has nothing to do but sweep, over one interval of sweeps.
func (r *rig) idle(ctx context.Context) error {
	if err := r.startServer(ctx); err != nil {
		return err
	}
	if err := r.create(ctx, 0, 200); err != nil {
		return err
	}
	var statements atomic.Int64
	counted, err := r.countStatements(&statements)
	if err != nil {
		return err
	}
	if err := r.startServer(ctx, "--roles", "worker", "--database-url", counted); err != nil {
		return err
	}
	time.Sleep(10 * time.Second) // for what a worker does as it starts
	before := statements.Load()
	time.Sleep(time.Minute)
	rate := float64(statements.Load()-before) / 60
	report(rate <= 5, "idle worker, 200 clusters: at most 5 queries a second", "%.1f", rate)
	return nil
}

// countStatements returns a URL that leads to the database through a relay, which counts what is executed.
func (r *rig) countStatements(n *atomic.Int64) (string, error) {
	database, err := url.Parse(r.databaseURL)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	r.closers = append(r.closers, func() { r.stopServer(); _ = listener.Close() })
	postgres := database.Host
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, postgres, n)
		}
	}()
	database.Host, database.RawQuery = listener.Addr().String(), "sslmode=disable"
	return database.String(), nil
}

func relay(client net.Conn, postgres string, statements *atomic.Int64) {
	defer client.Close()
	server, err := net.Dial("tcp", postgres)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()

	// A message is a type, which the first lacks, and a length that counts its own four bytes.
	sent, header := io.TeeReader(client, server), make([]byte, 5)
	for part := header[1:]; ; part = header {
		if _, err := io.ReadFull(sent, part); err != nil {
			return
		}
		if simpleQuery, execute := header[0] == 'Q', header[0] == 'E'; simpleQuery || execute {
			statements.Add(1)
		}
		if _, err := io.CopyN(io.Discard, sent, int64(binary.BigEndian.Uint32(header[1:]))-4); err != nil {
			return
		}
	}
}
