package integration

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/proto/hadooppb"
)

// TestDelegationTokens gets, presents, renews and cancels tokens. TestHadoopActsAsATokensOwner does so with Hadoop's own
// clients.
func TestDelegationTokens(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3 --audit")
	c.addUser("ada", "")
	for _, step := range []struct {
		name string
		run  func(*testing.T, *cluster)
	}{
		{"hadoop-conf writes a token only if one is needed", hadoopConfWritesATokenOnlyIfNeeded},
		{"a token acts as its owner, through a redirect too", aTokenActsAsItsOwner},
		{"a token expires", aTokenExpires},
		{"a token ends with its owner's credential", aTokenEndsWithItsOwnersCredential},
		{"IPC gets, renews and cancels a token", ipcManagesAToken},
		{"WebHDFS gets, renews and cancels a token across a fail-over", webHDFSManagesAToken}, // last, as it kills the leader
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, &cluster{c.Rig, t}) })
	}
}

// tokenFromHadoopConf runs "tusk hadoop-conf" as a user, and returns the token as WebHDFS takes it.
func (c *cluster) tokenFromHadoopConf(user, flags string) string {
	c.t.Helper()
	notes := c.with("TUSK_CREDENTIAL_FILE=" + user + ".credential").ok("tusk hadoop-conf conf --local-jobs " + flags).Stderr
	if !strings.Contains(notes, "act as "+user+" until 2") {
		c.t.Errorf("the notes lack the user or the expiry: %s", notes)
	}
	// The first token follows the file's magic number, a count of one byte, and the token's alias.
	entries := c.readLocal("conf/" + delegation.TokenFileName)[len("HDTS\x00")+1:]
	token, err := delegation.ParseURLString(base64.RawURLEncoding.EncodeToString([]byte(entries[1+entries[0]:])))
	check(c.t, err)
	return token.URLString(delegation.WebHDFS, "")
}

func hadoopConfWritesATokenOnlyIfNeeded(t *testing.T, c *cluster) {
	for _, try := range []struct {
		flags string
		token bool
	}{{"", false}, {"--token-lifetime 1h", true}, {"", false}} {
		c.ok("tusk hadoop-conf conf --local-jobs " + try.flags)
		_, err := os.Stat(filepath.Join(c.Work, "conf", delegation.TokenFileName))
		named := strings.Contains(c.readLocal("conf/core-site.xml"), delegation.TokenFileName)
		if errors.Is(err, fs.ErrNotExist) == try.token || named != try.token {
			t.Errorf("with the flags %q: the token file is named: %t, and its Stat gives %v", try.flags, named, err)
		}
	}
	c.refused("tusk hadoop-conf conf --token-lifetime 9000h", "at most a year")
}

func aTokenActsAsItsOwner(t *testing.T, c *cluster) {
	token := c.tokenFromHadoopConf("ada", "")
	web, with := webHDFS{t, c.follower().HTTP, rig.Superuser}, "&delegation="+token
	if reply := web.want("PUT /user/ada/f op=CREATE&permission=600"+with, "mine", http.StatusCreated, ""); reply.server == web.base {
		t.Error("the upload was not redirected")
	}
	web.want("GET /user/ada/f op=GETFILESTATUS", "", http.StatusOK, `"owner":"ada"`)
	web.user = "bob"
	web.want("GET /user/ada/f op=OPEN"+with, "", http.StatusOK, "mine")
	web.want("PUT /outside op=CREATE&doas="+rig.Superuser+with, "", http.StatusForbidden, "AccessControlException")
	web.want("GET / op=GETDELEGATIONTOKEN"+with, "", http.StatusOK, `{"Token":null}`)
	web.want("PUT / op=RENEWDELEGATIONTOKEN&token="+token+with, "", http.StatusForbidden, "authenticated by a token")

	logs, _ := filepath.Glob(filepath.Join(c.Home, "logs", "*"))
	var all []byte
	for _, path := range logs {
		text, err := os.ReadFile(path)
		check(t, err)
		all = append(all, text...)
	}
	if strings.Contains(string(all), token) || !strings.Contains(string(all), "/outside") {
		t.Error("a log holds the token, or the audit log lacks the request")
	}
}

func aTokenExpires(t *testing.T, c *cluster) {
	web, token := webHDFS{t, c.follower().HTTP, ""}, c.tokenFromHadoopConf("ada", "--token-lifetime 1s")
	c.await(func() error {
		if reply := web.do("GET / op=LISTSTATUS&delegation="+token, ""); !strings.Contains(reply.body, "the token of ada expired") {
			return fmt.Errorf("the token has not expired: %s", reply.body)
		}
		return nil
	})
}

func aTokenEndsWithItsOwnersCredential(t *testing.T, c *cluster) {
	c.addUser("eve", "")
	request := "GET /user/ada/f op=GETFILECHECKSUM&data=true&delegation=" + c.tokenFromHadoopConf("eve", "")
	for _, want := range []string{"AccessControlException", "InvalidToken"} {
		for _, n := range []rig.Node{c.follower(), c.nodes("datanode")[0]} {
			webHDFS{t, n.HTTP, ""}.want(request, "", http.StatusForbidden, want)
		}
		c.run("tusk user revoke eve")
	}
}

func ipcManagesAToken(t *testing.T, c *cluster) {
	addr := c.follower().Addr
	var issued hadooppb.TokenReply
	var expiry hadooppb.NumberReply
	exception := callIPC(t, addr, 1, "getDelegationToken", &hadooppb.GetTokenRequest{Renewer: new(rig.Superuser)}, &issued)
	about := &hadooppb.TokenRequest{Token: issued.Token}
	exception += callIPC(t, addr, 2, "renewDelegationToken", about, &expiry)
	exception += callIPC(t, addr, 3, "cancelDelegationToken", about, new(hadooppb.Empty))
	if left := time.Until(time.UnixMilli(expiry.GetValue())); exception != "" || left.Round(time.Hour) != 24*time.Hour {
		t.Errorf("the token was renewed for %s: %s", left, exception)
	}
	if got := callIPC(t, addr, 4, "renewDelegationToken", about, &expiry); !strings.Contains(got, "cancelled") {
		t.Errorf("renewing a cancelled token: %q", got)
	}
}

func webHDFSManagesAToken(t *testing.T, c *cluster) {
	base := c.follower().HTTP
	ada, yarn, bob := webHDFS{t, base, "ada"}, webHDFS{t, base, "yarn"}, webHDFS{t, base, "bob"}
	var issued struct{ Token struct{ URLString string } }
	ada.decode("GET / op=GETDELEGATIONTOKEN&renewer=yarn", &issued)
	token := issued.Token.URLString
	use, renew, cancel := "GET /user/ada/f op=OPEN&delegation="+token, "PUT / op=RENEWDELEGATIONTOKEN&token="+token,
		"PUT / op=CANCELDELEGATIONTOKEN&token="+token

	c.kill(c.leader("namenode"))
	c.await(func() error {
		reply := bob.do(use, "")
		if strings.Contains(reply.body, "StandbyException") {
			return errors.New(reply.body)
		}
		if reply.body != "mine" {
			t.Errorf("after the fail-over the token reads %s", reply.body)
		}
		return nil
	})
	ada.want(renew, "", http.StatusForbidden, "whose renewer is yarn")
	yarn.want(renew, "", http.StatusOK, `{"long":`)
	bob.want(cancel, "", http.StatusForbidden, "not authorized")
	ada.want(cancel, "", http.StatusOK, "")
	bob.want(use, "", http.StatusForbidden, "SecretManager$InvalidToken")
	yarn.want(renew, "", http.StatusForbidden, "SecretManager$InvalidToken")
}
