package fsm

import (
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// recordPageBytes is the size at which ListRecords ends a page of the jobtracker's records, to keep the reply well
// inside gRPC's limit on a message.
const recordPageBytes = 1 << 20

// JobLease returns the lease that makes one jobtracker the active one, or nil if no jobtracker has
// ever acquired it.
func (v *View) JobLease() *fsmpb.JobLease { return jobLeases.Get(v.tx, nil) }

// CheckEpoch fails unless epoch is the current epoch of the jobtrackers' lease. This check fences a
// jobtracker that has been replaced.
func (v *View) CheckEpoch(epoch uint64) error {
	if lease := v.JobLease(); lease == nil || lease.Epoch != epoch {
		return errcode.Fenced.Errorf("this jobtracker's epoch is %d, and the current one is %d", epoch, lease.GetEpoch())
	}
	return nil
}

// CheckAcquire fails if another jobtracker holds the lease and has neither released it nor let it
// expire.
func (v *View) CheckAcquire(op *fsmpb.AcquireJobLease) error {
	name := op.Jobtracker.GetName()
	lease := v.JobLease()
	if lease != nil && !lease.Released && lease.Holder.Name != name && lease.Epoch != op.ExpiredEpoch {
		return errcode.Leased.Errorf("jobtracker %s at %s is active", lease.Holder.Name, lease.Holder.Addr)
	}
	return CheckLabel("jobtracker's name", name)
}

func (t *txn) acquireJobLease(op *fsmpb.AcquireJobLease) error {
	if err := t.CheckAcquire(op); err != nil {
		return err
	}
	t.result.Epoch = t.JobLease().GetEpoch() + 1
	jobLeases.Put(t.tx, nil, &fsmpb.JobLease{Holder: op.Jobtracker, Epoch: t.result.Epoch})
	return nil
}

func (t *txn) releaseJobLease(req *fspb.ReleaseJobLeaseRequest) error {
	if err := t.CheckEpoch(req.Epoch); err != nil {
		return err
	}
	lease := t.JobLease()
	lease.Released = true
	jobLeases.Put(t.tx, nil, lease)
	return nil
}

// ListRecords returns one page of the jobtracker's records.
func (v *View) ListRecords(req *fspb.ListRecordsRequest) *fspb.ListRecordsResponse {
	var resp fspb.ListRecordsResponse
	size := 0
	for k, r := range jobRecords.Scan(v.tx, nil, kvstore.Key(max(req.Prefix, string(kvstore.After(req.After))))) {
		key := string(k)
		if !strings.HasPrefix(key, req.Prefix) {
			break
		}
		if resp.More = len(resp.Records) == pageSize || size >= recordPageBytes; resp.More {
			break
		}
		resp.Records = append(resp.Records, &fspb.Record{Key: key, Value: r.Value})
		size += len(key) + len(r.Value)
	}
	return &resp
}

// updateRecords deletes and puts job records. It deletes first, so a key that is in both lists ends
// up present.
func (t *txn) updateRecords(req *fspb.UpdateRecordsRequest) error {
	if err := t.CheckEpoch(req.Epoch); err != nil {
		return err
	}
	if n := len(req.Put) + len(req.Delete); n > maxRecords {
		return errcode.Limit.Errorf("the call changes %d records, and the limit is %d", n, maxRecords)
	}
	for _, key := range req.Delete {
		if err := checkRecordKey(key); err != nil {
			return err
		}
		jobRecords.Delete(t.tx, kvstore.Key(key))
	}
	return t.putRecords(req.Put...)
}

func (t *txn) putRecords(records ...*fspb.Record) error {
	size := 0
	for _, r := range records {
		if err := checkRecordKey(r.GetKey()); err != nil {
			return err
		}
		if size += len(r.Key) + len(r.Value); size > maxRecordBytes {
			return errcode.Limit.Errorf("the records of one call may be at most %d bytes in all", maxRecordBytes)
		}
		jobRecords.Put(t.tx, kvstore.Key(r.Key), &fsmpb.JobRecord{Value: r.Value})
	}
	return nil
}

func checkRecordKey(key string) error {
	switch {
	case key == "":
		return errcode.Invalid.Errorf("a record has no key")
	case len(key) > maxRecordKey:
		return errcode.Limit.Errorf("a record's key is %d bytes long, and the limit is %d", len(key), maxRecordKey)
	}
	return nil
}
