package requirements

import (
	"path"

	"terrace/internal/rules"
	"terrace/internal/unit"
	"terrace/vcs"
	"terrace/vcs/codeowners"
)

// codeownersFile is the result of parsing CODEOWNERS. A parse error is reported only for units that need the file.
type codeownersFile struct {
	file *codeowners.File
	err  error
}

func parseCodeowners(forge vcs.Kind, text string) codeownersFile {
	file, err := codeowners.Parse(forge, text)
	return codeownersFile{file: file, err: err}
}

// findOwnerRequirements looks up the owners of the file that defines u. A unit that matches no line has no owners.
func (c codeownersFile) findOwnerRequirements(u Unit, requiredCount int) ([]ownerRequirement, error) {
	if c.err != nil {
		return nil, c.err
	}
	fileName := "terragrunt.hcl"
	if u.Kind == unit.RootModule {
		fileName = "main.tf"
	}
	ownersBySection, err := c.file.FindOwners(path.Join(string(u.Dir), fileName))
	var ownerRequirements []ownerRequirement
	for _, owners := range ownersBySection {
		principals := rules.Principals{Users: owners.Users, Teams: owners.Teams}
		ownerRequirements = append(ownerRequirements, ownerRequirement{principals, max(requiredCount, owners.MinApprovals)})
	}
	return ownerRequirements, err
}
