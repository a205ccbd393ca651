package giteatest

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"terrace/internal/git/lfs"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// UploadLFSObject stores content as the Git LFS object pointer of repo.
func (s *Server) UploadLFSObject(ctx context.Context, repo vcs.Repo, pointer lfs.Pointer, content string) error {
	objectURL := fmt.Sprintf("%s/%s.git/info/lfs/objects/%s/%d", s.url, repo.Name, pointer.OID, pointer.Size)
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, objectURL, strings.NewReader(content))
	if err != nil {
		return fmt.Errorf("create the upload request: %w", err)
	}
	request.SetBasicAuth(string(forgetest.Author), s.Token(forgetest.Author))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("upload a Git LFS object: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return &statusError{request: "PUT " + objectURL, status: response.StatusCode}
	}
	return nil
}
