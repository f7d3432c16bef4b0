package ipc

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/proto/hadooppb"
)

func FuzzParseFrame(f *testing.F) {
	for _, seed := range [][]byte{
		introduction("ann"), callFrame(7, "echo", "/a"), sasl(hadooppb.Sasl_STEP_INITIATE, "KERBEROS"), framed(header(pingID)),
	} {
		for n := 4; n <= len(seed); n++ {
			f.Add(seed[4:n])
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		parsed, err := parseFrame(b)
		if err != nil {
			if r, ok := errors.AsType[protocolError](err); !ok || !r.fatal() {
				t.Fatalf("%v does not end the connection", err)
			}
			return
		}
		id := parsed.GetId()
		if (parsed.method != nil) != (id >= 0) || (parsed.sasl != nil) != (id == saslID) || (parsed.introduction != nil) != (id == introductionID) {
			t.Fatalf("the parts of %+v do not go with its ID", parsed)
		}
		if !bytes.HasSuffix(b, parsed.request) {
			t.Fatalf("the request %x is not the end of the frame", parsed.request)
		}
		if _, err := encode(successHeader(parsed.CallHeader)); err != nil {
			t.Fatalf("it cannot be answered: %v", err)
		}
		if _, err := parseFrame(append(slices.Clip(b), 0)); err == nil {
			t.Fatal("a byte too many was accepted")
		}
	})
}

func TestOnlyTriesOfOneCallShareARequestID(t *testing.T) {
	id := func(user string, change func(*frame)) string {
		f, err := parseFrame(callFrame(7, "delete", "/a")[4:])
		if err != nil {
			t.Fatal(err)
		}
		change(&f)
		return requestID(user, f)
	}
	first, nameless := id("ann", func(*frame) {}), func(f *frame) { f.Client = nil }
	if id("ann", func(f *frame) { f.Retries = new(int32(3)) }) != first {
		t.Error("a retry has another ID")
	}
	seen := map[string]bool{first: true}
	for i, other := range []string{
		id("bob", func(*frame) {}),
		id("ann", func(f *frame) { *f.Id++ }),
		id("ann", func(f *frame) { f.Client = []byte("another") }),
		id("ann", func(f *frame) { f.method.Name = new("mkdirs") }),
		id("ann", func(f *frame) { f.request = nil }),
		id("ann", nameless), id("ann", nameless),
	} {
		if seen[other] {
			t.Errorf("call %d has the ID of another", i)
		}
		seen[other] = true
	}
}

func framed(messages ...proto.Message) []byte {
	b, err := encode(messages...)
	if err != nil {
		panic(err)
	}
	return b
}

func header(id int32) *hadooppb.CallHeader {
	return &hadooppb.CallHeader{Id: &id, Client: []byte("0123456789abcdef")}
}

func introduction(user string) []byte {
	return framed(header(introductionID), &hadooppb.Introduction{User: &hadooppb.Introduction_User{Name: &user}})
}

func sasl(step hadooppb.Sasl_Step, method string) []byte {
	return framed(header(saslID), &hadooppb.Sasl{Step: &step, Schemes: []*hadooppb.Sasl_Scheme{{Method: &method, Mechanism: new("")}}})
}

func method(name string) *hadooppb.Method {
	return &hadooppb.Method{Name: &name, Protocol: new("test"), Version: new(uint64(1))}
}

func callFrame(id int32, name, path string) []byte {
	return framed(header(id), method(name), &hadooppb.PathRequest{Path: &path})
}
