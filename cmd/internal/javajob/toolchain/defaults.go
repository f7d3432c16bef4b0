package toolchain

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tusk/tusk/internal/base/durable"
)

// defaultFiles are the resources from which Hadoop reads its default settings.
var defaultFiles = []string{
	"core-default.xml", "hdfs-default.xml", "hdfs-rbf-default.xml", "mapred-default.xml", "yarn-default.xml",
}

// WithCompactDefaults returns the toolchain's jars, preceded by a generated jar that holds Hadoop's default settings
// (core-default.xml and so on) without their descriptions. The descriptions are most of those files, and a JVM parses
// the files again for each new Configuration, several times before a task reads its first record. If the generated jar
// cannot be made, it is left out.
func (t Toolchain) WithCompactDefaults() []string {
	const jarName = "tusk-hadoop-defaults.jar"
	key, err := Key("", t.Jars)
	if err != nil {
		return t.Jars
	}
	dir, err := Cached("defaults-"+key, func(dir string) error {
		jar, err := packDefaults(t.Jars)
		if err != nil {
			return err
		}
		return durable.WriteFile(filepath.Join(dir, jarName), jar)
	})
	if err != nil {
		return t.Jars
	}
	return append([]string{filepath.Join(dir, jarName)}, t.Jars...)
}

// packDefaults returns a jar with a compact copy of each of defaultFiles, from the first of jars that has that file.
func packDefaults(jars []string) ([]byte, error) {
	var packed bytes.Buffer
	w, missing := zip.NewWriter(&packed), slices.Clone(defaultFiles)
	for _, path := range jars {
		jar, err := zip.OpenReader(path)
		if err != nil {
			return nil, err
		}
		for _, f := range jar.File {
			if i := slices.Index(missing, f.Name); i >= 0 {
				missing, err = slices.Delete(missing, i, i+1), errors.Join(err, copyCompact(w, jar, f.Name))
			}
		}
		if err := errors.Join(err, jar.Close()); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return packed.Bytes(), err
}

func copyCompact(to *zip.Writer, from fs.FS, name string) error {
	content, err := fs.ReadFile(from, name)
	if err != nil {
		return err
	}
	if content, err = compact(content); err != nil {
		return err
	}
	w, err := to.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err != nil {
		return err
	}
	_, err = w.Write(content)
	return err
}

// compact returns a Hadoop configuration file without its descriptions, its comments and the space between its
// elements. Everything else is copied byte for byte.
func compact(file []byte) (kept []byte, _ error) {
	const propertyDepth = 2 // within <configuration><property>
	decoder, depth := xml.NewDecoder(bytes.NewReader(file)), 0
	for {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return kept, nil
		}
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth == propertyDepth && token.Name.Local == "description" {
				if err := decoder.Skip(); err != nil {
					return nil, err
				}
				continue
			}
			depth++
		case xml.EndElement:
			depth--
		case xml.CharData, xml.Comment:
			if depth <= propertyDepth {
				continue
			}
		}
		kept = append(kept, file[start:decoder.InputOffset()]...)
	}
}
