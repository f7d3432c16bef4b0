package mr_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/client/mr/mrtest"
)

// FuzzTextFormats compares each line-based input format with a model that reads the whole file at once. If the
// model rejects a file, the job must reject it too.
func FuzzTextFormats(f *testing.F) {
	for format := range uint8(len(textFormats)) {
		f.Add(format, uint8(1), "\ufeff[1,2]\r\n\r\"a\tb\"\n \n3")
		f.Add(format, uint8(2), "a\t,\"b\r\nc\"\"\"\rd\t\te\n")
		f.Add(format, uint8(0), "\"open\n{")
	}
	f.Fuzz(func(t *testing.T, which, n uint8, text string) {
		if len(text) > 200 || strings.HasPrefix(text, "\xFF\xFE") || strings.HasPrefix(text, "\xFE\xFF") {
			return // a large input would make too many tasks, and the models do not handle UTF-16
		}
		format := textFormats[int(which)%len(textFormats)]
		want, wantErr := format.model(modelLines(text))
		opts := with(fmt.Sprint(splitSize, 4+int(n)), fmt.Sprint("mapreduce.input.lineinputformat.linespermap=", 1+n%4))
		result, err := mrtest.Try(t, format.job, mrtest.Files{"in": text}, opts)
		got := slices.Sorted(strings.Lines(result.Parts.Text())) // the maps are ordered by split size, not by offset
		if slices.Sort(want); (err != nil) != (wantErr != nil) || err == nil && !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q, %v", got, err, want, wantErr)
		}
	})
}

type modelLine struct {
	offset int
	text   string
}

var oneLine = regexp.MustCompile(`([^\r\n]*)(?:\r\n|\r|\n|$)`)

func modelLines(text string) (all []modelLine) {
	for at := len(text) - len(strings.TrimPrefix(text, "\ufeff")); at < len(text); {
		m := oneLine.FindStringSubmatch(text[at:])
		all, at = append(all, modelLine{at, m[1]}), at+len(m[0])
	}
	if len(all) > 0 {
		all[0].offset = 0 // even behind a byte-order mark
	}
	return all
}

// shown formats a record as the job from show prints it.
func shown[K, V any](key K, value V) string { return fmt.Sprintf("%v\t%+q\n", key, any(value)) }

var textFormats = []struct {
	job   *mr.Job
	model func([]modelLine) ([]string, error)
}{
	{show(mr.Lines), plainModel},
	{show(mr.NLines), plainModel},
	{show(mr.KeyValueLines), func(all []modelLine) (records []string, _ error) {
		for _, l := range all {
			key, value, _ := strings.Cut(l.text, "\t")
			records = append(records, shown(key, value))
		}
		return records, nil
	}},
	{show(mr.JSONLines[json.RawMessage]()), func(all []modelLine) (records []string, err error) {
		for _, l := range all {
			if strings.TrimSpace(l.text) != "" {
				var value json.RawMessage
				err = errors.Join(err, json.Unmarshal([]byte(l.text), &value))
				records = append(records, shown(l.offset, value))
			}
		}
		return records, err
	}},
	{show(mr.CSV(',')), func(all []modelLine) (records []string, _ error) {
		var clean strings.Builder
		for _, l := range all {
			clean.WriteString(l.text + "\n")
		}
		r := csv.NewReader(strings.NewReader(clean.String()))
		for r.FieldsPerRecord = -1; ; {
			fields, err := r.Read()
			if errors.Is(err, io.EOF) {
				return records, nil
			}
			if err != nil {
				return nil, err
			}
			line, _ := r.FieldPos(0)
			records = append(records, shown(line, fields))
		}
	}},
}

func plainModel(all []modelLine) (records []string, _ error) {
	for _, l := range all {
		records = append(records, shown(l.offset, l.text))
	}
	return records, nil
}
