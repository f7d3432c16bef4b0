package main

import (
	"errors"
	"fmt"
)

// duckdb runs a query over a file's lines, which are the column l of the table
// lines, and writes its rows, tab-separated, to output.
func (b *bench) duckdb(query, input, output string) contender {
	sql := fmt.Sprintf(`COPY (
		WITH lines AS (FROM read_csv('%s', columns = {l: 'VARCHAR'}, delim = E'\x01', quote = '', escape = '', header = false, auto_detect = false))
		%s) TO '%s' (FORMAT csv, DELIMITER E'\t', QUOTE '', ESCAPE '', HEADER false)`, input, query, output)
	return contender{name: "DuckDB", work: func() error { return b.peers("duckdb", "-c", sql) }}
}

// job runs mrjob with an output of /out.
func (c cluster) job(args ...string) contender {
	return contender{
		reset: func() error { return c.run("hdfs", "rm", "-r", "-f", "/out") },
		work:  func() error { return c.run("mrjob", args...) },
	}
}

func wordCount(b *bench) error {
	input, err := b.words(b.size)
	if err != nil {
		return err
	}
	c, err := b.up("--workers", "3")
	if err != nil {
		return err
	}
	if err := errors.Join(c.run("hdfs", "put", input, "/in"), b.peers("install", "tools")); err != nil {
		return err
	}
	const query = `SELECT w, count(*) FROM (SELECT unnest(string_split(l, ' ')) w FROM lines) GROUP BY w ORDER BY w`
	times, err := b.race(c.job("jar", "wordcount", "/in", "/out"), b.duckdb(query, input, b.path("counts")))
	if err != nil {
		return err
	}
	b.report.atMost("Word count", times[0], 2, times[1])
	return c.matches("/out/part-*", b.path("counts"))
}
