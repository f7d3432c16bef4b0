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

// nobody is the user and group ID of the ordinary account under which root runs a second cluster.
const nobody = 65534

// costOfConfinement compares a job of tiny maps that an ordinary user submits, and which is therefore confined, with
// the same job of the superuser. Root's workers confine differently from an ordinary account's, and only root can
// measure both.
func costOfConfinement(b *bench) error {
	if os.Geteuid() != 0 {
		log.Println("run as root to measure root's workers too")
		return confinedUnder(b, "an ordinary account", nil)
	}
	if err := errors.Join(confinedUnder(b, "root", nil), b.stopClusters()); err != nil {
		return err
	}
	return confinedUnder(b, "an ordinary account", &syscall.Credential{Uid: nobody, Gid: nobody})
}

// confinedUnder measures on a cluster that runs under account, or under this process's account if that is nil.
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
	// The first confined job of an ordinary account's worker searches the system's directories, once. It is not timed.
	err = errors.Join(c.upWithTinyBlocks(), c.run("hdfs", "mkdir", "/ada"), c.run("hdfs", "chown", "ada", "/ada"),
		ada.countTinyBlocks("/ada/out"))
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
