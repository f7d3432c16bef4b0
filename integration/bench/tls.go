package main

import (
	"errors"
	"io"
	"os"

	"github.com/tusk/tusk/integration/internal/gendata"
)

// costOfTLS compares two clusters of three workers, one of which uses TLS even on loopback. This
// one machine does all the encrypting and decrypting, at every hop.
func costOfTLS(b *bench) error {
	input, err := b.input("lines", func(w io.Writer) error { return gendata.Records(w, 1, b.sortSize()) })
	if err != nil {
		return err
	}
	var clusters [2]cluster
	for i, policy := range []string{"always", "off"} {
		if clusters[i], err = b.newHome(); err != nil {
			return err
		}
		clusters[i].Env = append(clusters[i].Env, "TUSK_TLS="+policy)
		if err := clusters[i].run("tusk", "up", "--workers", "3"); err != nil {
			return err
		}
	}
	fetched := b.path("fetched")
	for _, work := range []struct {
		name  string
		on    func(cluster) contender
		check func(cluster) error
	}{
		{"Put, 3 synced replicas", func(c cluster) contender {
			return contender{
				reset: func() error { return errors.Join(c.run("hdfs", "rm", "-skipTrash", "-f", "/in"), c.awaitEmpty()) },
				work:  func() error { return c.run("hdfs", "put", input, "/in") },
			}
		}, func(c cluster) error { return c.matches("/in", input) }},
		{"Get", func(c cluster) contender {
			return contender{
				reset: func() error { return os.RemoveAll(fetched) },
				work:  func() error { return c.run("hdfs", "get", "/in", fetched) },
			}
		}, func(c cluster) error { return c.matches("/in", fetched) }},
		{"Sort", func(c cluster) contender { return c.sort("/in") }, func(c cluster) error { return c.sorts("/in") }},
	} {
		plain := work.on(clusters[1])
		plain.name = "plain text"
		times, err := b.race(plain, work.on(clusters[0]))
		if err != nil {
			return err
		}
		if err := errors.Join(work.check(clusters[0]), work.check(clusters[1])); err != nil {
			return err
		}
		b.report.compare(work.name+", over TLS", times[1], times[0])
	}
	return os.Remove(fetched)
}
