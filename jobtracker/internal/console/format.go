package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/tusk/tusk/internal/mapred/jobreport"
)

// The most bytes of user-supplied text that a page shows: of a short label such as a job's name, and of an error
// message.
const (
	maxLabel   = 300
	maxMessage = 10 << 10
)

var formats = template.FuncMap{
	"bytes":    func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
	"comma":    humanize.Comma,
	"count":    func(n int) string { return humanize.Comma(int64(n)) },
	"plural":   plural[int64],
	"lower":    strings.ToLower,
	"text":     jobreport.Text,
	"visible":  visible,
	"share":    func(part, whole int64) string { return percent(float64(part) / float64(max(whole, 1))) },
	"elapsed":  func(start, end time.Time) string { return duration(jobreport.Elapsed(start, end)) },
	"duration": func(ms int64) string { return duration(time.Duration(ms) * time.Millisecond) },
	"ago":      ago,
	"short":    shortAttempt,
	"jobPath":  jobPath,
	"filePath": filePath,
}

func jobPath(id string) string { return "/jobs/" + id }

func filePath(abs string) string { return (&url.URL{Path: "/files" + abs}).EscapedPath() }

// shortAttempt drops the part of an attempt's ID that names its job.
func shortAttempt(id string) string {
	parts := strings.SplitN(id, "_", 4)
	return parts[len(parts)-1]
}

func percent(fraction float64) string { return fmt.Sprintf("%.2f%%", 100*fraction) }

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func duration(d time.Duration) string {
	switch seconds := int(d.Seconds()); {
	case d < time.Minute:
		return humanize.FtoaWithDigits(max(d, 0).Seconds(), 2) + " s"
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
	}
}

func ago(t time.Time) string {
	switch since := time.Since(t); {
	case t.IsZero():
		return "unknown"
	case since < 2*time.Second:
		return "just now"
	default:
		return duration(since.Truncate(time.Second)) + " ago"
	}
}

// clip shortens s to about limit bytes.
func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// visible puts quotes around a name that could be mistaken for another name or for an empty one: a name with
// leading or trailing white space, or with invisible or bidirectional control characters.
func visible(name string) string {
	hidden := func(r rune) bool { // zero-width joiners are allowed, because emoji and some writing systems need them
		return unicode.In(r, unicode.Cc, unicode.Cf) && !unicode.Is(unicode.Join_Control, r)
	}
	if name != strings.TrimSpace(name) || strings.ContainsFunc(name, hidden) {
		return strconv.Quote(name)
	}
	return name
}

// names joins the first three names with commas, and says how many more there are.
func names(all []string) string {
	const few = 3
	if len(all) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(all[:few], ", "), len(all)-few)
	}
	return strings.Join(all, ", ")
}
