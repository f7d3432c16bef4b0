// Package webhdfsops is the namenode's part of WebHDFS: the operations on the namespace,
// and the first step of those that carry data. What they do is decided by package
// door, so that Hadoop's two protocols agree; this package owns their JSON.
package webhdfsops

import (
	"context"
	"math/rand/v2"
	"net/http"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/webhdfs"
	"github.com/tusk/tusk/namenode/internal/clientprotocol"
	"github.com/tusk/tusk/proto/fspb"
)

type (
	request  = webhdfs.Request
	response = webhdfs.Response
)

type server struct {
	door      *clientprotocol.Door
	namespace fspb.NamespaceServiceClient
	cluster   fspb.ClusterServiceClient
	gateway   bool
}

// Ops returns all operations, on the services at conn. Those of files are served
// to a client that asks for the second step. A gateway sends all its clients back
// to itself for that; another namenode sends them to datanodes.
func Ops(conn grpc.ClientConnInterface, files *webhdfs.Files, gateway bool) map[string]webhdfs.Op {
	s := &server{clientprotocol.New(conn), fspb.NewNamespaceServiceClient(conn), fspb.NewClusterServiceClient(conn), gateway}
	ops := map[string]webhdfs.Op{}
	for method, named := range map[string]map[string]func(context.Context, *response, *request) error{
		http.MethodGet: {
			"GETFILESTATUS": s.stat, "GETFILELINKSTATUS": s.stat, "LISTSTATUS": s.list, "LISTSTATUS_BATCH": s.listPage,
			"GETCONTENTSUMMARY": s.summarize, "GETQUOTAUSAGE": s.quotaUsage, "GETFILEBLOCKLOCATIONS": s.locate,
			"CHECKACCESS": s.checkAccess, "GETACLSTATUS": s.acl, "GETXATTRS": s.xattrs, "LISTXATTRS": s.xattrNames,
			"GETHOMEDIRECTORY": home, "GETTRASHROOT": trash, "GETTRASHROOTS": s.trashes,
			"GETSERVERDEFAULTS": s.defaults, "GETSTATUS": s.capacity, "GETDELEGATIONTOKEN": noToken,
		},
		http.MethodPut: {
			"MKDIRS": s.mkdir, "RENAME": s.rename, "SETREPLICATION": s.setReplication,
			"SETOWNER": s.chown, "SETPERMISSION": s.chmod, "SETTIMES": s.setTimes, "SETQUOTA": s.setQuota,
		},
		http.MethodPost:   {"CONCAT": s.concat, "TRUNCATE": s.truncate},
		http.MethodDelete: {"DELETE": s.delete},
	} {
		for name, serve := range named {
			ops[name] = webhdfs.Op{Method: method, Serve: serve}
		}
	}
	for name, second := range files.Ops() {
		ops[name] = webhdfs.Op{Method: second.Method, Redirects: true, Serve: func(ctx context.Context, resp *response, req *request) error {
			if req.Data {
				return second.Serve(ctx, resp, req)
			}
			return s.redirect(ctx, resp, req)
		}}
	}
	return ops
}

// redirect is the first step, which changes nothing. It prefers a datanode that
// has the bytes wanted, and falls back on this namenode if none is live.
func (s *server) redirect(ctx context.Context, resp *response, req *request) error {
	holders, err := s.look(ctx, req)
	if err != nil {
		return err
	}
	if s.gateway {
		return resp.Redirect(req, req.Host)
	}
	if host := firstLive(holders); host != "" {
		return resp.Redirect(req, host)
	}
	all, err := s.cluster.ListDatanodes(ctx, &fspb.ListDatanodesRequest{})
	if err != nil {
		return err
	}
	nodes := make([]*fspb.Datanode, len(all.Datanodes))
	for i, j := range rand.Perm(len(nodes)) {
		nodes[i] = all.Datanodes[j].Node
	}
	if host := firstLive(nodes); host != "" {
		return resp.Redirect(req, host)
	}
	return resp.Redirect(req, req.Host)
}

// look refuses what cannot succeed, before the client sends or awaits any data.
// It returns the holders of the first block that is to be read.
func (s *server) look(ctx context.Context, req *request) ([]*fspb.Datanode, error) {
	switch req.Op {
	case "CREATE":
		return nil, compat.CheckNew(req.Path)
	case "APPEND":
		_, err := s.namespace.CheckAccess(ctx, &fspb.CheckAccessRequest{Path: req.Path, Access: writeAccess})
		return nil, err
	}
	file, err := s.namespace.Locate(ctx, &fspb.LocateRequest{Path: req.Path, Offset: max(req.Offset, 0), Partial: true})
	if len(file.GetBlocks()) == 0 {
		return nil, err
	}
	return file.Blocks[0].Nodes, nil
}

const writeAccess = 2

func firstLive(nodes []*fspb.Datanode) (httpAddr string) {
	for _, n := range nodes {
		if n.Liveness == fspb.Liveness_LIVENESS_LIVE {
			return n.HttpAddr
		}
	}
	return ""
}
