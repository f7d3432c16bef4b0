package raftnode

import (
	"sync"

	"github.com/hashicorp/raft"
)

const (
	maxCachedEntries = 8 * maxBatch
	maxCachedBytes   = 2 * maxBatchBytes
)

// A logCache keeps the newest entries of a log in memory, because Raft reads each entry back right
// after writing it, to replicate and to apply it. Unlike raft.LogCache, it is bounded in bytes as
// well as in entries.
type logCache struct {
	raft.LogStore

	mu      sync.RWMutex
	entries []*raft.Log // the newest entries of the log, with consecutive indexes
	bytes   int
}

func (c *logCache) GetLog(index uint64, e *raft.Log) error {
	if cached := c.find(index); cached != nil {
		*e = *cached
		return nil
	}
	return c.LogStore.GetLog(index, e)
}

func (c *logCache) find(index uint64) *raft.Log {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.entries) == 0 || index < c.entries[0].Index || index > c.entries[len(c.entries)-1].Index {
		return nil
	}
	return c.entries[index-c.entries[0].Index]
}

func (c *logCache) StoreLog(e *raft.Log) error { return c.StoreLogs([]*raft.Log{e}) }

func (c *logCache) StoreLogs(entries []*raft.Log) error {
	if err := c.LogStore.StoreLogs(entries); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range entries {
		if n := len(c.entries); n > 0 && c.entries[n-1].Index+1 != e.Index {
			c.entries, c.bytes = nil, 0
		}
		c.entries, c.bytes = append(c.entries, e), c.bytes+len(e.Data)
	}
	for len(c.entries) > maxCachedEntries || c.bytes > maxCachedBytes {
		c.bytes -= len(c.entries[0].Data)
		c.entries[0], c.entries = nil, c.entries[1:]
	}
	return nil
}

func (c *logCache) DeleteRange(from, to uint64) error {
	c.mu.Lock()
	if n := len(c.entries); n > 0 && from <= c.entries[n-1].Index && to >= c.entries[0].Index {
		c.entries, c.bytes = nil, 0
	}
	c.mu.Unlock()
	return c.LogStore.DeleteRange(from, to)
}
