package fsm

import (
	"bytes"

	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
)

// periodMS is the least time for which a receipt is kept: it lasts through the
// period in which it was made, and the next. Counting periods, rather than
// comparing times, keeps one leader's wrong clock from expiring all receipts.
const periodMS = 10 * 60 * 1000

// Receipt returns the result that a request has had already, or nil.
func (v *View) Receipt(requestID string) *fsmpb.Result {
	if requestID == "" {
		return nil
	}
	period := v.meta().Period
	if r := receipts.Get(v.tx, kvstore.Named(period, requestID)); r != nil {
		return r
	}
	return receipts.Get(v.tx, kvstore.Named(period-1, requestID))
}

// fileReceipt keeps the result, even a refusal: a delayed first try must not
// succeed after its caller has been told that the second failed.
func (t *txn) fileReceipt(requestID string) {
	meta := t.meta()
	if age := t.nowMS - meta.PeriodStartMs; age > periodMS || age < -periodMS {
		meta.Period++
		meta.PeriodStartMs = t.nowMS
	}
	if requestID != "" {
		receipts.Put(t.tx, kvstore.Named(meta.Period, requestID), t.result)
	}
	t.sweepReceipts()
}

// sweepReceipts deletes more expired receipts than a command adds.
func (t *txn) sweepReceipts() {
	meta := t.meta()
	kept := kvstore.IDs(max(meta.Period, 1) - 1)
	for range 2 {
		if bytes.Compare(meta.SweptTo, kept) >= 0 {
			return
		}
		k, _ := receipts.First(t.tx, nil, meta.SweptTo)
		if k == nil || bytes.Compare(k, kept) >= 0 {
			meta.SweptTo = kept
			return
		}
		meta.SweptTo = bytes.Clone(k)
		receipts.Delete(t.tx, k)
	}
}
