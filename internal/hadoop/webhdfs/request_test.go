package webhdfs

import (
	"net/url"
	"reflect"
	"testing"
)

// FuzzParse checks that the second step of an operation asks for what the first did.
func FuzzParse(f *testing.F) {
	f.Add("/a b", "op=CREATE&Overwrite=TRUE&permission=1777&replication=2&blocksize=512&user.name=ann")
	f.Add("/%2F?#", "OP=open&op=x&offset=9223372036854775807&length=0&noredirect=true&doas=%26")
	f.Add("/", "op=settimes&modificationtime=-1&permission=8&namespacequota=-2;%")
	f.Fuzz(func(t *testing.T, path, query string) {
		first := Request{Path: "/" + path}
		if first.parse(query) != nil {
			return
		}
		if first.Mode > 0o1777 || min(first.Offset, first.Length, first.NewLength, int64(first.Mode)) < -1 || first.BlockSize == 0 || first.Replication == 0 {
			t.Fatalf("a number is out of range in %+v", first)
		}
		u, err := url.Parse(first.dataURL("node:1"))
		if err != nil || u.Host != "node:1" || u.Path != Prefix+first.Path {
			t.Fatalf("the second step is at %v: %v", u, err)
		}
		second := Request{Path: first.Path}
		err = second.parse(u.RawQuery)
		first.Data, first.NoRedirect, first.query = true, false, second.query
		if err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v became %+v: %v", first, second, err)
		}
	})
}
