// Command release builds Tusk's archives, and a SHA256SUMS file for them:
//
//	go run ./deploy/release [-o DIR] [OS/ARCH]...
//
// Run it from the repository's root. The same commit and toolchain give the same bytes.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

var (
	platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
	commands  = []string{"hdfs", "mrjob", "tusk"}
	// completionNames pairs each shell with the pattern of the file name under which it looks for a
	// completion script.
	completionNames = [][2]string{{"bash", "%s"}, {"zsh", "_%s"}, {"fish", "%s.fish"}}
)

// An entry is a file of an archive.
type entry struct {
	name string
	mode int64
	data []byte
}

func main() {
	log.SetFlags(0)
	out := flag.String("o", "dist", "`directory` for the archives")
	flag.Parse()
	if flag.NArg() > 0 {
		platforms = flag.Args()
	}
	if err := release(*out); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(out string) error {
	bin, err := os.MkdirTemp("", "tusk-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)

	// The build for this machine is run to find the version and to generate the completion scripts.
	if _, err := build(bin, runtime.GOOS+"/"+runtime.GOARCH); err != nil {
		return err
	}
	info, err := buildinfo.ReadFile(filepath.Join(bin, "tusk"))
	if err != nil {
		return err
	}
	if info.Main.Version == "(devel)" {
		return errors.New("the version comes from git; run this in a clone")
	}
	scripts, scriptsErr := completions(bin)
	texts, textsErr := documents()
	if err := errors.Join(scriptsErr, textsErr); err != nil {
		return err
	}

	// Nothing is written until every platform is built. A new file in the checkout would make Go
	// mark the later builds as modified.
	var files []entry
	var sums []byte
	for _, platform := range platforms {
		binaries, err := build(bin, platform)
		if err != nil {
			return err
		}
		root := "tusk-" + info.Main.Version + "-" + strings.ReplaceAll(platform, "/", "-")
		archive, err := pack(root, slices.Concat(binaries, scripts, texts))
		if err != nil {
			return err
		}
		files = append(files, entry{name: root + ".tar.gz", data: archive})
		sums = fmt.Appendf(sums, "%x  %s.tar.gz\n", sha256.Sum256(archive), root)
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, f := range append(files, entry{name: "SHA256SUMS", data: sums}) {
		if err := os.WriteFile(filepath.Join(out, f.name), f.data, 0o644); err != nil {
			return err
		}
		fmt.Println(filepath.Join(out, f.name))
	}
	return nil
}

// build compiles the commands for one platform into dir, and returns them as archive entries.
func build(dir, platform string) (binaries []entry, _ error) {
	goos, goarch, ok := strings.Cut(platform, "/")
	if !ok {
		return nil, fmt.Errorf("%q is not a platform such as linux/amd64", platform)
	}
	cmd := exec.Command("go", "build", "-buildvcs=true", "-trimpath", "-ldflags=-s -w", "-o", dir, "./cmd/...")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("build for %s: %w", platform, err)
	}
	for _, name := range commands {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		binaries = append(binaries, entry{"bin/" + name, 0o755, data})
	}
	return binaries, nil
}

func completions(bin string) (scripts []entry, _ error) {
	for _, name := range commands {
		for _, c := range completionNames {
			shell, file := c[0], fmt.Sprintf(c[1], name)
			script, err := exec.Command(filepath.Join(bin, name), "completion", shell).Output()
			if err != nil {
				return nil, fmt.Errorf("%s completion %s: %w", name, shell, err)
			}
			scripts = append(scripts, entry{path.Join("completions", shell, file), 0o644, script})
		}
	}
	return scripts, nil
}

// documents returns the manual, and the files that it refers to.
func documents() (texts []entry, err error) {
	for _, root := range []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs", "deploy"} {
		err = errors.Join(err, filepath.WalkDir(root, func(name string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() || filepath.Ext(name) == ".go" {
				return err
			}
			data, err := os.ReadFile(name)
			texts = append(texts, entry{name, 0o644, data})
			return err
		}))
	}
	return texts, err
}

// pack returns a .tar.gz of the entries. It leaves out owners and times, which would differ from
// one build to the next.
func pack(root string, entries []entry) ([]byte, error) {
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipper)
	for _, e := range entries {
		header := &tar.Header{Name: path.Join(root, e.name), Mode: e.mode, Size: int64(len(e.data))}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), zipper.Close())
	return archive.Bytes(), err
}
