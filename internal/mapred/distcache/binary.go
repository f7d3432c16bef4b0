package distcache

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
)

// Module is the path of Tusk's module.
const Module = "github.com/tusk/tusk"

// A Binary is a Go program that is built with Tusk.
type Binary struct{ Package, Platform string }

// Inspect describes the binary at path, without running it.
func Inspect(path string) (Binary, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return Binary{}, fmt.Errorf("%s is not a Go job's binary: %w", path, err)
	}
	if !slices.ContainsFunc(append(info.Deps, &info.Main), func(m *debug.Module) bool { return m.Path == Module }) {
		return Binary{}, errcode.Invalid.Errorf("%s is not a job's binary: it does not import %s/client/mr", path, Module)
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	pkg := strings.Replace(info.Path, "command-line-arguments", ".", 1)
	return Binary{Package: pkg, Platform: settings["GOOS"] + "/" + settings["GOARCH"]}, nil
}

func (l List) binary(ctx context.Context) (_ item, platform string, err error) {
	b, err := Inspect(l.Binary)
	if err != nil {
		return item{}, "", err
	}
	it, err := locate(ctx, nil, l.Binary, false)
	return it, b.Platform, err
}

var wrongPlatform = regexp.MustCompile(`the workers run (\w+)/(\w+)$`)

// Explain adds to a submission error the command that cross-compiles the job for the workers, if the job was
// rejected because its binary is for another platform. Any other error is returned unchanged.
func (l List) Explain(submitErr error) error {
	m := wrongPlatform.FindStringSubmatch(submitErr.Error())
	if m == nil || !errors.Is(submitErr, errcode.Unsupported) {
		return submitErr
	}
	b, err := Inspect(l.Binary)
	if err != nil {
		return submitErr
	}
	name := filepath.Base(l.Binary)
	const format = `%w, but %s is built for %s; run "GOOS=%s GOARCH=%s go build -o %[2]s-%[4]s %[6]s" ` +
		`and add "--task-binary %[2]s-%[4]s"`
	return fmt.Errorf(format, submitErr, name, b.Platform, m[1], m[2], b.Package)
}
