package analysis

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"terrace/internal/config/repoconfig"
	"terrace/internal/config/serverrules"
	"terrace/internal/git/mirror"
	"terrace/internal/policy"
	"terrace/internal/pullrequest"
	"terrace/internal/repository"
	"terrace/internal/rules"
	"terrace/internal/unit"
	"terrace/vcs/codeowners"
)

// addRules sets analysis.Rules from the base branch, never from the pull request. Invalid rules become a problem of the
// analysis.
func (a *Analyzer) addRules(
	ctx context.Context, repo *repository.Repository, repoInfo pullrequest.Repo, analysis *pullrequest.Analysis,
) error {
	err := a.readRules(ctx, repo, repoInfo, analysis)
	_, isInvalid := errors.AsType[*repoconfig.Error](err)
	_, isUnreadable := errors.AsType[*mirror.UnreadableError](err)
	if !isInvalid && !isUnreadable {
		return err
	}
	// A pull request that affects no unit passes, so that it can fix the file.
	if len(analysis.Units) > 0 {
		analysis.Units = nil
		analysis.Problems = append(analysis.Problems, unit.Problem{
			Cause: "The rules on the base branch cannot be read. Fix them in a separate pull request. " + err.Error(),
		})
	}
	return nil
}

func (a *Analyzer) readRules(
	ctx context.Context, repo *repository.Repository, repoInfo pullrequest.Repo, analysis *pullrequest.Analysis,
) error {
	files, err := repo.ReadFiles(ctx, analysis.Source.Base, repoconfig.FileName)
	if err != nil {
		return err
	}
	file, err := repoconfig.Parse(files[repoconfig.FileName])
	if err != nil {
		return err
	}
	analysis.Rules = a.rules.ResolveRules(repoInfo.Host, repoInfo.Name, file)
	analysis.Projects = resolveProjectNames(file, analysis.UnitIDs)
	if err := readCodeowners(ctx, repo, analysis); err != nil {
		return err
	}

	// Policies, hooks and volatile attributes are plan inputs, so they are part of the fingerprint.
	policyFiles, err := readPolicyFiles(ctx, repo, analysis)
	if err != nil {
		return err
	}
	resolved := analysis.Rules
	if len(resolved.Policies)+len(resolved.Hooks)+len(resolved.VolatileAttributes) > 0 {
		hashes := hashJSON(resolved.Policies) + hashJSON(resolved.Hooks) + hashJSON(resolved.VolatileAttributes) + hashJSON(policyFiles)
		suffix := unit.Fingerprint("+" + hashJSON(hashes))
		for i := range analysis.Units {
			analysis.Units[i].Fingerprint += suffix
		}
	}
	return nil
}

func resolveProjectNames(file repoconfig.File, unitIDs []unit.ID) map[string]unit.ID {
	idsByName := map[string]unit.ID{}
	for _, entry := range file.Units {
		if i := slices.IndexFunc(unitIDs, func(id unit.ID) bool { return entry.Path.Matches(id.DefaultDir()) }); entry.Name != "" && i >= 0 {
			idsByName[entry.Name] = unitIDs[i]
		}
	}
	return idsByName
}

func readCodeowners(ctx context.Context, repo *repository.Repository, analysis *pullrequest.Analysis) error {
	if !slices.ContainsFunc(analysis.Rules.Owners, func(owners rules.Owners) bool { return owners.Codeowners }) {
		return nil
	}
	paths := codeowners.ListPaths(repo.Forge.Info().Kind)
	files, err := repo.ReadFiles(ctx, analysis.Source.Base, paths...)
	for _, filePath := range paths {
		if text, found := files[filePath]; found {
			analysis.Codeowners = string(text)
			break
		}
	}
	return err
}

// readPolicyFiles returns the files of each policy on the base branch, keyed by the policy's path and then by the path
// relative to it.
func readPolicyFiles(
	ctx context.Context, repo *repository.Repository, analysis *pullrequest.Analysis,
) (map[string]map[string][]byte, error) {
	filesByPolicy := map[string]map[string][]byte{}
	for _, policyConfig := range analysis.Rules.Policies {
		if policyConfig.OnServer {
			continue
		}
		root := string(unit.CleanDir(policyConfig.Path))
		files, err := repo.ReadFiles(ctx, analysis.Source.Base, root)
		if err != nil {
			return nil, err
		}
		filesByPolicy[policyConfig.Path] = map[string][]byte{}
		for name, content := range files {
			if name == root {
				name = path.Base(name)
			}
			filesByPolicy[policyConfig.Path][strings.TrimPrefix(name, root+"/")] = content
		}
	}
	return filesByPolicy, nil
}

// LoadPolicies returns the policies of analysis, from the base branch or from the server's disk.
func LoadPolicies(
	ctx context.Context, repo *repository.Repository, serverRules *serverrules.Config, analysis *pullrequest.Analysis,
) ([]policy.Policy, error) {
	files, err := readPolicyFiles(ctx, repo, analysis)
	var policies []policy.Policy
	for _, policyConfig := range analysis.Rules.Policies {
		if policyConfig.OnServer {
			policies = append(policies, policy.LoadFromDisk(policyConfig.Path, serverRules.ResolvePolicyPath(policyConfig)))
		} else {
			policies = append(policies, policy.New(policyConfig.Path, files[policyConfig.Path]))
		}
	}
	return policies, err
}

// hashJSON returns the hexadecimal SHA-256 of the JSON encoding of value.
func hashJSON[T any](value T) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // value is plain data, and writing to a hash cannot fail.
	return hex.EncodeToString(hash.Sum(nil))
}
