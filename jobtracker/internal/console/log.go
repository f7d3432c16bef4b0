package console

import (
	"bytes"
	"context"
	"net/http"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/jobreport"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	shownLog = 64 << 10
	// maxChunks bounds the reads of one log. It is more chunks than a tasktracker keeps, and stops the loop when a
	// task prints faster than the console reads.
	maxChunks = 4
)

type logView struct {
	Job     string            `json:"job"`
	Attempt jobreport.Attempt `json:"attempt"`
	// Offset is where in the log Text starts.
	Offset int64  `json:"offset"`
	Text   string `json:"text"`
}

func (v logView) frame() frame {
	f := frame{template: "log", Title: v.Attempt.ID}
	if v.Attempt.State == "RUNNING" {
		f.Refresh = often
	}
	return f
}

func (c *Console) log(ctx context.Context, r request) (view, error) {
	v, data, err := c.readLog(ctx, r)
	skip := max(len(data)-shownLog, 0)
	v.Offset, v.Text = v.Offset+int64(skip), jobreport.Text(string(data[skip:]))
	return v, err
}

func (c *Console) downloadLog(w http.ResponseWriter, r request) error {
	v, data, err := c.readLog(r.Context(), r)
	if err == nil {
		attach(w, r, v.Attempt.ID+".log", bytes.NewReader(data))
	}
	return err
}

// readLog returns an attempt's log from the oldest byte that is kept, and a view whose Text the caller fills in.
func (c *Console) readLog(ctx context.Context, r request) (v logView, data []byte, _ error) {
	if !r.SignedIn {
		return v, nil, signInTo("read logs")
	}
	id, err := jobid.ParseAttempt(r.PathValue("attempt"))
	if err != nil {
		return v, nil, err
	}
	m, err := c.managerFor(ctx, r.visitor, id.Job)
	if err != nil {
		return v, nil, err
	}
	attempts, err := m.AllAttempts(ctx, id.Job)
	if err != nil {
		return v, nil, err
	}
	name := id.String()
	i := slices.IndexFunc(attempts, func(a *jobpb.Attempt) bool { return a.GetId() == name })
	if i < 0 {
		return v, nil, errcode.NotFound.Errorf("there is no attempt %s; the page of %s lists them", id, id.Job)
	}
	v = logView{Job: string(id.Job), Attempt: jobreport.NewAttempt(attempts[i])}
	for range maxChunks {
		next := v.Offset + int64(len(data))
		resp, err := m.ReadLog(ctx, id, next)
		if err != nil {
			return v, nil, err
		}
		chunk := resp.GetChunk()
		if chunk.GetOffset() > next {
			v.Offset, data = chunk.GetOffset(), nil
		}
		if data = append(data, chunk.GetData()...); len(chunk.GetData()) == 0 {
			break
		}
	}
	return v, data, nil
}
