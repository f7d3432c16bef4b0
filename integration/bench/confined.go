package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// ordinaryID is the user and group ID, usually of the account "daemon", under which a benchmark run by root starts an
// unprivileged cluster. The account "nobody" would add the cost of TLS: inside a task's sandbox all other accounts
// appear as nobody, so tasks could not trust a Tusk daemon with that ID.
const ordinaryID = 1

// costOfConfinement compares a job of tiny maps that an ordinary user submits, whose tasks are therefore sandboxed
// (confined), with the same job of the superuser. Workers that run as root use a different sandbox from those of an
// ordinary account, and only root can measure both.
func costOfConfinement(b *bench) error {
	if os.Geteuid() != 0 {
		log.Println("run as root to measure root's workers too")
		return confinedUnder(b, "an ordinary account", nil)
	}
	if err := errors.Join(confinedUnder(b, "root", nil), b.stopClusters()); err != nil {
		return err
	}
	return confinedUnder(b, "an ordinary account", &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID})
}

// confinedUnder measures the cost of sandboxing tasks, on a cluster that runs under account, or under this process's
// account if that is nil.
func confinedUnder(b *bench, name string, account *syscall.Credential) error {
	c, err := b.newHome()
	if err != nil {
		return err
	}
	if c.Account = account; account != nil {
		err := errors.Join(os.Chmod(b.dir, 0o711), b.exec("chmod", "-R", "a+rX", c.Bin),
			b.exec("chown", "-R", fmt.Sprint(account.Uid), filepath.Dir(c.Home)))
		if err != nil {
			return err
		}
	}
	asAda := *c.Rig
	asAda.Env = append(slices.Clip(c.Env), "HADOOP_USER_NAME=ada")
	ada := cluster{&asAda, c.ctx}
	// Each user's first job is not timed, because a worker that does not run as root reads all the system's directories
	// for its first sandboxed job.
	err = errors.Join(c.upWithTinyBlocks(), c.run("hdfs", "mkdir", "/ada"), c.run("hdfs", "chown", "ada", "/ada"),
		c.countTinyBlocks("/out"), ada.countTinyBlocks("/ada/out"))
	if err != nil {
		return err
	}
	times, err := b.race(
		contender{name: "unconfined", work: func() error { return c.countTinyBlocks("/out") }},
		contender{work: func() error { return ada.countTinyBlocks("/ada/out") }},
	)
	if err != nil {
		return err
	}
	b.report.atMost("2,000 tiny maps, confined by workers of "+name, times[1], 1.25, times[0])
	return errors.Join(c.checkTinyCounts("/out"), c.checkTinyCounts("/ada/out"))
}
