//go:build long

package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git/lfs"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/vcs"
)

const lfsContent = "the content of function.zip"

func newLFSPointer(content string) lfs.Pointer {
	return lfs.Pointer{OID: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}
}

// newLFSFiles returns a file that the unit app reads, and one that no unit reads and whose object does not exist.
func newLFSFiles() forgetest.Files {
	return forgetest.Files{
		".gitattributes":    "*.zip filter=lfs diff=lfs merge=lfs -text\n",
		"dist/function.zip": newLFSPointer(lfsContent).String(), "assets/unread.zip": newLFSPointer("absent").String(),
		"app/outputs.tf": `output "content" { value = file("../dist/function.zip") }`,
	}
}

func TestLFS_AppliesObjectAndNeverPointer(t *testing.T) {
	t.Parallel()
	gitea := testenv.GetGitea(t)
	env := newEmptyRepoEnv(t, testenv.Options{Forge: gitea, Rules: noApprovalRules})
	files := newLFSFiles()
	maps.Copy(files, newRootModules(env, `resource "terraform_data" "it" {
  provisioner "local-exec" { command = "grep 'the content' ../dist/function.zip" }
}`, "app"))
	pr := env.OpenPullRequest(files)
	comment := pr.WaitForPlanStatus(vcs.Failure)
	assert.Contains(t, comment, "does not have the object")

	require.NoError(t, gitea.UploadLFSObject(t.Context(), env.Repo, newLFSPointer(lfsContent), lfsContent))
	pr.PostComment(forgetest.Author, "terrace plan")
	pr.WaitForComment(lfsContent)
	pr.WaitForPlanSuccess()
	pr.Apply()
	assert.Equal(t, lfsContent, env.GetOutput("app", "content"))
}

func TestLFS_LocalPlanUsesObjectsOfClone(t *testing.T) {
	t.Parallel()
	backend := testrepo.NewBackend()
	t.Cleanup(backend.Close)
	repo := forgetest.NewGitRepo(t.TempDir())
	runGit := func(args ...string) {
		_, err := repo.Run(t.Context(), args...)
		require.NoError(t, err)
	}
	runGit("init", "--quiet", "--initial-branch=main")
	runGit("commit", "--quiet", "--allow-empty", "--message=Start")
	files := newLFSFiles()
	files["app/main.tf"] = fmt.Sprintf("terraform {\n  backend \"http\" { address = %q }\n}\n", backend.URL+"/app")
	require.NoError(t, testrepo.WriteFiles(repo.Dir, files))
	cliEnv := append([]string{"TERRACE_DATA_DIR=" + t.TempDir()}, repo.Env...)

	output, err := execTerrace(t, repo.Dir, cliEnv, "plan")
	require.Error(t, err, output)
	assert.Contains(t, output, "git lfs fetch")

	require.NoError(t, lfs.Store{Dir: repo.Dir + "/.git/lfs"}.Add(newLFSPointer(lfsContent), strings.NewReader(lfsContent)))
	output, err = execTerrace(t, repo.Dir, cliEnv, "plan")
	require.NoError(t, err, output)
	assert.Contains(t, output, lfsContent)

	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	require.NoError(t, writer.AddFS(fstest.MapFS{"main.tf": {}, "layer.jar": {Data: []byte(newLFSPointer("layer").String())}}))
	require.NoError(t, writer.Close())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) }))
	t.Cleanup(server.Close)
	require.NoError(t, testrepo.WriteFiles(repo.Dir, forgetest.Files{"app/call.tf": fmt.Sprintf(`module "m" { source = "%s/m.zip" }`, server.URL)}))
	output, err = execTerrace(t, repo.Dir, cliEnv, "plan")
	require.Error(t, err, output)
	assert.Contains(t, output, "A remote module stores layer.jar in Git LFS")
}
