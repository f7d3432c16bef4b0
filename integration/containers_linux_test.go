//go:build netns

package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These tests let Docker Compose and Kubernetes parse their own deployment files, and then stand in
// for the container engine: they run each container's command, with its variables and volumes, on a
// machine of a test network.

// enter gives the machine's shell a container's variables.
func (m *host) enter(env map[string]string) {
	for name, value := range env {
		m.exports += "export " + shellWords(name+"="+value) + "\n"
	}
}

func shellWords(words ...string) (line string) {
	for _, word := range words {
		line += "'" + strings.ReplaceAll(word, "'", `'\''`) + "' "
	}
	return line
}

func deployFile(t *testing.T, name string) string {
	path, err := filepath.Abs("../deploy/" + name)
	check(t, err)
	return shellWords(path)
}

// countsWords checks that a cluster of three masters and three workers is healthy and runs word
// count.
func (m *host) countsWords() {
	m.t.Helper()
	m.awaitDoctor(12)
	if got := m.ok("printf %s " + shellWords(bears) + "| hdfs put - /in; mrjob jar wordcount /in /out; hdfs cat /out/part-*"); got != bearCounts {
		m.t.Errorf("the counts are %q", got)
	}
}

func TestDeploymentByCompose(t *testing.T) {
	n := newNetwork(t, []string{"keys", "m1", "m2", "m3", "w1", "w2", "w3", "client"}, nil)
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Source, Target string }
		}
	}
	config := n.hub.ok("BOOTSTRAP=true docker-compose --profile client -f " + deployFile(t, "compose.yaml") + "config --format json")
	check(t, json.Unmarshal([]byte(config), &project))
	for name, service := range project.Services {
		n.hosts[name].enter(service.Environment)
		for _, v := range service.Volumes {
			paths := shellWords(filepath.Join(n.Work, "volumes", v.Source), v.Target)
			n.hosts[name].ok("mkdir -p " + paths + "; mount --bind " + paths)
		}
	}
	n.hosts["keys"].ok(shellWords(project.Services["keys"].Command...))
	for name, service := range project.Services {
		if name != "keys" && name != "client" {
			n.hosts[name].start(shellWords(service.Command...))
		}
	}
	n.hosts["client"].countsWords()
}

// A kubeObject holds the fields of a StatefulSet or a ConfigMap that the test needs.
type kubeObject struct {
	Metadata struct{ Name, Namespace string }
	Data     map[string]string
	Spec     struct {
		Replicas    int
		ServiceName string
		Template    struct {
			Spec struct{ Containers []kubeContainer }
		}
	}
}

type kubeContainer struct {
	Command []string
	EnvFrom []struct{ ConfigMapRef struct{ Name string } }
	Env     []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef        struct{ FieldPath string }
			ConfigMapKeyRef struct{ Name, Key string }
		}
	}
	ReadinessProbe, LivenessProbe struct {
		HTTPGet struct {
			Path string
			Port int
		}
	}
}

func TestDeploymentOnKubernetes(t *testing.T) {
	n := newNetwork(t, []string{"ops", "master-0", "master-1", "master-2", "worker-0", "worker-1", "worker-2"}, nil)
	ops := n.hosts["ops"]
	kubectl := ops.startKubernetes() + " --warnings-as-errors -n tusk "
	ops.ok(kubectl + "apply --validate=strict -f " + deployFile(t, "kubernetes.yaml"))
	ops.ok(kubectl + "create configmap founder --from-literal=pod=master-0; tusk init keys")
	get := func(what string) (o kubeObject) {
		check(t, json.Unmarshal([]byte(ops.ok(kubectl+"get -o json "+what)), &o))
		return o
	}

	var probes []string
	for _, set := range []kubeObject{get("statefulset/worker"), get("statefulset/master")} {
		get("service/" + set.Spec.ServiceName)
		c := set.Spec.Template.Spec.Containers[0]
		for i := range set.Spec.Replicas {
			pod := n.hosts[fmt.Sprint(set.Metadata.Name, "-", i)]
			pod.alias = strings.Join([]string{pod.name, set.Spec.ServiceName, set.Metadata.Namespace, "svc"}, ".")
			n.publish()
			pod.enter(c.variables(pod, func(name string) map[string]string { return get("configmap/" + name).Data }))
			pod.ok("cp -r " + shellWords(ops.root+"/keys") + "/srv/keys")
			pod.start(shellWords(c.Command...))
			ready, live := c.ReadinessProbe.HTTPGet, c.LivenessProbe.HTTPGet
			probes = append(probes, fmt.Sprint(pod.ip, ":", ready.Port, ready.Path), fmt.Sprint(pod.ip, ":", live.Port, live.Path))
		}
	}
	n.hosts["worker-0"].countsWords()
	for _, url := range probes {
		if status := ops.ok("curl -sS -o /dev/null -w '%{http_code}' " + url); status != "200" {
			t.Errorf("%s answers %s", url, status)
		}
	}
}

// variables returns the container's environment in a pod.
func (c kubeContainer) variables(pod *host, configMap func(name string) map[string]string) map[string]string {
	env, fields := map[string]string{}, map[string]string{"metadata.name": pod.name, "status.podIP": pod.ip}
	for _, from := range c.EnvFrom {
		maps.Copy(env, configMap(from.ConfigMapRef.Name))
	}
	for _, v := range c.Env {
		for name, value := range env {
			v.Value = strings.ReplaceAll(v.Value, "$("+name+")", value)
		}
		if ref := v.ValueFrom.ConfigMapKeyRef; ref.Name != "" {
			v.Value = configMap(ref.Name)[ref.Key]
		}
		env[v.Name] = v.Value + fields[v.ValueFrom.FieldRef.FieldPath]
	}
	return env
}

// startKubernetes runs an API server, with no nodes, and returns its kubectl command.
func (m *host) startKubernetes() string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(m.t, err)
	der, err := x509.MarshalECPrivateKey(key)
	check(m.t, err)
	check(m.t, os.WriteFile(filepath.Join(m.root, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600))
	m.ok("echo test,admin,admin,system:masters >tokens; etcd --version; kube-apiserver --version")
	for _, line := range []string{
		"etcd",
		`kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --cert-dir=certs --token-auth-file=tokens \
			--service-account-issuer=test --service-account-key-file=key.pem --service-account-signing-key-file=key.pem \
			--service-cluster-ip-range=10.9.0.0/24 --advertise-address=` + m.ip,
	} {
		server := m.shell(m.t.Context(), "exec "+line)
		check(m.t, server.Start())
		m.t.Cleanup(func() { _ = server.Wait() }) // the end of the test kills it
	}
	const kubectl = "kubectl --server=https://127.0.0.1:6443 --insecure-skip-tls-verify --token=test"
	m.await(func() error {
		_, err := m.try(m.t.Context(), nil, kubectl+" get --raw /readyz")
		return err
	})
	return kubectl
}
