package lfs_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git/lfs"
)

const objectContent = "content"

func newPointer(content string) lfs.Pointer {
	return lfs.Pointer{OID: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}
}

func TestParsePointer(t *testing.T) {
	t.Parallel()
	expected := newPointer(objectContent)
	actual, isPointer := lfs.ParsePointer([]byte(expected.String()))
	assert.True(t, isPointer)
	assert.Equal(t, expected, actual)

	_, isPointer = lfs.ParsePointer([]byte(expected.String() + "is an example of a pointer"))
	assert.False(t, isPointer)
}

func TestDownload_SendsTokenOnlyToRemote(t *testing.T) {
	t.Parallel()
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		fmt.Fprint(w, objectContent)
	}))
	t.Cleanup(storage.Close)
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := r.BasicAuth()
		assert.Equal(t, "forge-token", token)
		const response = `{"objects": [{"actions": {"download": {"href": %q, "header": {"Authorization": %q}}}}]}`
		switch r.URL.Path {
		case "/direct.git/info/lfs/objects/batch":
			fmt.Fprintf(w, response, storage.URL, "")
		case "/redirect.git/info/lfs/objects/batch":
			fmt.Fprintf(w, response, "http://"+r.Host+"/object", "")
		case "/echo.git/info/lfs/objects/batch":
			fmt.Fprintf(w, response, storage.URL+"/object", r.Header.Get("Authorization"))
		default:
			http.Redirect(w, r, storage.URL, http.StatusFound)
		}
	}))
	t.Cleanup(forge.Close)

	for _, repo := range []string{"direct", "redirect.git", "echo"} {
		remote, store := lfs.Remote{URL: forge.URL + "/" + repo, User: "terrace", Token: "forge-token"}, lfs.Store{Dir: t.TempDir()}
		require.NoError(t, remote.Download(t.Context(), newPointer(objectContent), store), repo)
		actual, err := os.ReadFile(store.GetPath(newPointer(objectContent)))
		require.NoError(t, err)
		assert.Equal(t, objectContent, string(actual))

		require.ErrorContains(t, remote.Download(t.Context(), newPointer("another"), store), "does not match")
		assert.NoFileExists(t, store.GetPath(newPointer("another")))
	}
}
