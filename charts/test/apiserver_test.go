package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const kubeconfigTemplate = `{
  "apiVersion": "v1", "kind": "Config", "current-context": "test",
  "clusters": [{"name": "test", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}],
  "users": [{"name": "test", "user": {"token": %q}}],
  "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]
}`

// cluster is a kube-apiserver on loopback. It has no controllers and no nodes.
type cluster struct {
	url, token, kubeconfig string
	client                 *http.Client
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	dir := t.TempDir()
	etcdURL, peerURL, port := "http://127.0.0.1:"+findFreePort(t), "http://127.0.0.1:"+findFreePort(t), findFreePort(t)
	startProcess(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL)

	c := &cluster{
		url: "https://127.0.0.1:" + port, token: rand.Text(),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}},
	}
	c.kubeconfig = writeFile(t, filepath.Join(dir, "kubeconfig"), fmt.Sprintf(kubeconfigTemplate, c.url, c.token))
	key := writeFile(t, filepath.Join(dir, "key.pem"), generateSigningKey(t))
	startProcess(t, "kube-apiserver", "--etcd-servers", etcdURL, "--cert-dir", dir, "--secure-port", port,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--token-auth-file", writeFile(t, filepath.Join(dir, "tokens"), c.token+",admin,1,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer", c.url, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--service-cluster-ip-range=10.96.0.0/24", "--allow-privileged", "--watch-cache=false")
	require.Eventually(t, func() bool { status, _ := c.sendRequest(http.MethodGet, "/readyz", ""); return status == http.StatusOK }, waitTimeout, pollInterval)
	return c
}

func generateSigningKey(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
}

// sendRequest returns the status code and body of the response. The status code is 0 if the request failed.
func (c *cluster) sendRequest(method, path, body string) (int, string) {
	request, err := http.NewRequest(method, c.url+path+"?fieldValidation=Strict", strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	responseBody, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(responseBody)
}

func (c *cluster) getObject(t *testing.T, path string) gjson.Result {
	t.Helper()
	status, responseBody := c.sendRequest(http.MethodGet, path, "")
	require.Equal(t, http.StatusOK, status, responseBody)
	return gjson.Parse(responseBody)
}

func (c *cluster) createObject(t *testing.T, path, object string) {
	t.Helper()
	status, responseBody := c.sendRequest(http.MethodPost, path, object)
	require.Equal(t, http.StatusCreated, status, responseBody)
}

func (c *cluster) runHelm(t *testing.T, namespace string, args ...string) string {
	t.Helper()
	output, err := runHelm(t, c.kubeconfig, append(args, "--namespace", namespace)...)
	require.NoError(t, err, output)
	assert.NotContains(t, output, "violate PodSecurity")
	return output
}

// createRestrictedNamespace also creates the default service account, since the cluster has no controllers.
func (c *cluster) createRestrictedNamespace(t *testing.T, name string) {
	t.Helper()
	const labels = `{"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"}`
	c.createObject(t, "/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q, "labels": %s}}`, name, labels))
	c.createObject(t, "/api/v1/namespaces/"+name+"/serviceaccounts", `{"metadata": {"name": "default"}}`)
}

// createCRD registers a stub definition of a third-party resource that accepts any fields.
func (c *cluster) createCRD(t *testing.T, group, kind string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	c.createObject(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{
	  "metadata": {"name": "%[2]s.%[1]s", "annotations": {"api-approved.kubernetes.io": "unapproved, a test stub"}},
	  "spec": {"group": %[1]q, "scope": "Namespaced", "names": {"plural": %[2]q, "kind": %[3]q}, "versions": [{
	    "name": "v1", "served": true, "storage": true,
	    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, group, plural, kind))
	require.Eventually(t, func() bool {
		_, resources := c.sendRequest(http.MethodGet, "/apis/"+group+"/v1", "")
		return strings.Contains(resources, plural)
	}, waitTimeout, pollInterval)
}
