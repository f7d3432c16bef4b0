// Package clientprotocol is Hadoop's ClientProtocol, in terms of Tusk's own services. It
// keeps no state, and holds only what is particular to Hadoop: its messages, the
// failures that it reports as false or as nothing, and checks on what its writers
// claim.
//
// Every namenode's door serves every call, through whichever namenode leads, so
// a client needs the address of any one that is up. Of the features that Tusk
// lacks, a question gets the true answer, which is "none", and a change fails.
package clientprotocol

import (
	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/hadoop/ipc"
	"github.com/tusk/tusk/proto/fspb"
)

// Protocol is Hadoop's name for what a Door serves.
const Protocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"

// A Door is safe for concurrent use. Its methods take the caller and the request
// ID from the context, as package rpc sends them.
type Door struct {
	namespace fspb.NamespaceServiceClient
	writers   fspb.WriterServiceClient
	cluster   fspb.ClusterServiceClient
}

// New returns a Door onto the services at conn.
func New(conn grpc.ClientConnInterface) *Door {
	return &Door{fspb.NewNamespaceServiceClient(conn), fspb.NewWriterServiceClient(conn), fspb.NewClusterServiceClient(conn)}
}

// Methods returns the calls that are served, by Hadoop's names.
func (d *Door) Methods() map[string]ipc.Method {
	return map[string]ipc.Method{
		"getFileInfo":           ipc.Handle(d.Stat),
		"getFileLinkInfo":       ipc.Handle(d.Stat),
		"getLocatedFileInfo":    ipc.Handle(d.statWithLayout),
		"getListing":            ipc.Handle(d.List),
		"getBlockLocations":     ipc.Handle(d.Locate),
		"getContentSummary":     ipc.Handle(d.Summarize),
		"getQuotaUsage":         ipc.Handle(d.QuotaUsage),
		"getPreferredBlockSize": ipc.Handle(d.blockSize),
		"isFileClosed":          ipc.Handle(d.isClosed),
		"checkAccess":           ipc.Handle(d.CheckAccess),
		"reportBadBlocks":       ipc.Handle(d.reportBadBlocks),

		"mkdirs":         ipc.Handle(d.Mkdir),
		"rename":         ipc.Handle(d.Move),
		"rename2":        ipc.Handle(d.Rename),
		"delete":         ipc.Handle(d.Delete),
		"setPermission":  ipc.Handle(d.Chmod),
		"setOwner":       ipc.Handle(d.Chown),
		"setTimes":       ipc.Handle(d.SetTimes),
		"setReplication": ipc.Handle(d.SetReplication),
		"setQuota":       ipc.Handle(d.SetQuota),
		"truncate":       ipc.Handle(d.Truncate),
		"concat":         ipc.Handle(d.Concat),

		"create":                 ipc.Handle(d.create),
		"append":                 ipc.Handle(d.append),
		"addBlock":               ipc.Handle(d.addBlock),
		"abandonBlock":           ipc.Handle(d.abandonBlock),
		"getAdditionalDatanode":  ipc.Handle(d.addNode),
		"updateBlockForPipeline": ipc.Handle(d.newStamp),
		"updatePipeline":         ipc.Handle(d.updatePipeline),
		"fsync":                  ipc.Handle(d.flushed),
		"complete":               ipc.Handle(d.complete),
		"renewLease":             ipc.Handle(d.renewLease),
		"recoverLease":           ipc.Handle(d.recoverLease),

		"getServerDefaults": ipc.Handle(d.Defaults),
		"getFsStats":        ipc.Handle(d.Capacity),
		"getDatanodeReport": ipc.Handle(d.Datanodes),
		"getHAServiceState": ipc.Handle(d.role),
		"setSafeMode":       ipc.Handle(safeMode),
		"msync":             ipc.Handle(nothing), // every read is current

		"getAclStatus":               ipc.Handle(d.ACL),
		"getXAttrs":                  ipc.Handle(d.Xattrs),
		"listXAttrs":                 ipc.Handle(d.hasNone),
		"getErasureCodingPolicy":     ipc.Handle(d.hasNone),
		"getEZForPath":               ipc.Handle(nothing),
		"listEncryptionZones":        ipc.Handle(noZones),
		"getSnapshottableDirListing": ipc.Handle(nothing),
		"getDelegationToken":         ipc.Handle(nothing),
	}
}
