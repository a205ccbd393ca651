package atlantis

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terrace/internal/config/repoconfig"
	"terrace/internal/rules"
	"terrace/internal/unit"
)

func (p project) getDir() unit.Dir { return unit.CleanDir(p.Dir) }

func (p project) getLabel() string { return cmp.Or(p.Name, p.Dir) }

func (m *migration) convertRepoConfig(config repoConfig) repoconfig.File {
	var file repoconfig.File
	if config.Automerge {
		file.Automerge = new(true)
	}
	if config.ParallelApply != nil && !*config.ParallelApply {
		file.MaxApplies = new(1)
	}
	if len(config.Policies) > 0 {
		m.addTodo("policies in atlantis.yaml", "", "Not migrated: Atlantis runs only server policies. To run these, list them under policies.")
	}
	for _, pattern := range config.Autodiscover.IgnorePaths {
		file.Ignore = append(file.Ignore, unit.Glob(pattern))
	}
	if len(config.Projects) > 0 {
		m.addTodo("projects", "", "Terrace plans every unit that it finds, listed or not. "+
			"Run `terrace graph`, and list unwanted units under ignore. A root module without Terragrunt needs a backend block to be found.")
	}
	dirs := map[string]unit.Dir{}
	for _, p := range config.Projects {
		dirs[p.Name] = p.getDir()
		if m.reportRequirements(p.ApplyRequirements, p.getLabel()) {
			file.Mergeable = new(true)
		}
	}
	projects := m.deduplicateProjects(m.expandGlobs(config.Projects))
	for _, p := range projects {
		if entry := m.convertProject(p, dirs); !reflect.DeepEqual(entry, repoconfig.Unit{Path: entry.Path}) {
			file.Units = append(file.Units, entry)
		}
	}
	file.Stages = m.convertOrderGroups(projects)
	return file
}

// expandGlobs replaces each project whose dir is a glob with one project per matching directory that contains code, as
// Atlantis does.
func (m *migration) expandGlobs(declaredProjects []project) []project {
	var projects []project
	for _, p := range declaredProjects {
		if !strings.ContainsAny(p.Dir, "*?[") {
			projects = append(projects, p)
			continue
		}
		// An invalid glob matches nothing.
		files, _ := doublestar.Glob(m.repository, path.Join(p.Dir, "{*.tf,*.tf.json,*.tofu,terragrunt.hcl}"), doublestar.WithNoFollow())
		dirs := map[string]bool{}
		for _, file := range files {
			if !strings.Contains("/"+file, "/.terra") {
				dirs[path.Dir(file)] = true
			}
		}
		if len(dirs) == 0 {
			m.addTodo("dir", p.getLabel(), "Not migrated: the glob matches no directory with code. Add its entry under units manually.")
		}
		for _, p.Dir = range slices.Sorted(maps.Keys(dirs)) {
			projects = append(projects, p)
		}
	}
	return projects
}

func (m *migration) deduplicateProjects(declaredProjects []project) []project {
	var projects []project
	dirs, names := map[unit.Dir]bool{}, map[string]bool{}
	for _, p := range declaredProjects {
		switch name := strings.ToLower(p.Name); {
		case p.Dir == "" || !fs.ValidPath(string(p.getDir())):
			m.addTodo("dir", p.getLabel(), "Not migrated: it is not a directory in the repository. Add its entry under units manually.")
			continue
		case dirs[p.getDir()]:
			m.addTodo("dir", cmp.Or(p.Name, p.Dir+" in "+p.Workspace), "Not migrated, and Terrace will NOT plan it: a directory is one unit "+
				"with one workspace, and an earlier project uses this directory. Give it its own directory.")
			continue
		case name != "" && names[name]:
			m.addTodo("name", p.Dir, "Dropped, since an earlier project has the same name. Select this one with -d.")
			p.Name = ""
		}
		dirs[p.getDir()], names[strings.ToLower(p.Name)] = true, true
		projects = append(projects, p)
	}
	return projects
}

func (m *migration) convertProject(p project, dirs map[string]unit.Dir) repoconfig.Unit {
	entry := repoconfig.Unit{Path: unit.EscapeGlob(p.getDir()), Name: p.Name, Reads: m.convertWhenModified(p)}
	if enabled := p.Autoplan.Enabled; enabled != nil && !*enabled {
		m.addTodo("autoplan.enabled", p.getLabel(), "Affected units are always planned. To exclude one, list it under ignore.")
	}
	for _, name := range p.DependsOn {
		if dir, ok := dirs[name]; ok {
			entry.DependsOn = append(entry.DependsOn, formatRootPath(string(dir)))
		} else {
			m.addTodo("depends_on", p.getLabel(), "No project is named "+name+". Add its directory to depends_on.")
		}
	}
	if _, ok := m.workflows[p.Workflow]; p.Workflow != "" && p.Workflow != "default" && !ok {
		m.addTodo("workflow "+p.Workflow, p.getLabel(), "It is defined on the server. Pass the server's file with --repos to have it read.")
	}
	workspace := cmp.Or(p.Workspace, "default")
	switch {
	case !m.isTerragrunt(p):
		entry.VarFiles = m.findVarFiles(p, workspace)
		if workspace != "default" {
			entry.Workspace = workspace
		}
	case workspace != "default":
		m.addTodo("workspace", p.getLabel(), "Terragrunt units run in the default workspace. If the name only isolated parallel runs, "+
			"there is nothing to do. If the state is really in that workspace, move it before you apply.")
	}
	return entry
}

// formatRootPath returns "/" for the repository root, because "." would resolve to the unit's directory.
func formatRootPath(cleanPath string) string {
	if cleanPath == "." {
		return "/"
	}
	return cleanPath
}

func (m *migration) convertWhenModified(p project) []string {
	var reads []string
	for _, pattern := range p.Autoplan.WhenModified {
		fullPath := path.Join(string(unit.EscapeGlob(p.getDir())), pattern)
		switch {
		case strings.HasPrefix(pattern, "!"):
			m.addInfo("when_modified with !", p.getLabel(), "A unit is planned only for files that it reads.")
		case slices.Contains([]string{".tf", ".tf*", ".tofu", ".tofu*", ".hcl"}, path.Ext(pattern)):
			m.addInfo("when_modified for .tf and .hcl files", p.getLabel(), "The planner follows modules, includes and dependencies by itself.")
		case !fs.ValidPath(fullPath):
			m.addTodo("when_modified", p.getLabel(), "Dropped a pattern outside the repository. Add the intended files to reads.")
		case !m.isDir(fullPath):
			reads = append(reads, fullPath)
		default:
			reads = append(reads, path.Join(fullPath, "**"))
		}
	}
	return reads
}

func (m *migration) isTerragrunt(p project) bool {
	dir := string(p.getDir())
	return m.hasPath(path.Join(dir, "terragrunt.hcl")) || m.hasPath(path.Join(dir, "terragrunt.hcl.json")) ||
		slices.ContainsFunc(m.getPlanSteps(p), func(s step) bool { return s.getProgram() == "terragrunt" })
}

func (m *migration) hasPath(name string) bool {
	_, err := fs.Stat(m.repository, name)
	return err == nil
}

func (m *migration) isDir(name string) bool {
	info, err := fs.Stat(m.repository, name)
	return err == nil && info.IsDir()
}

// convertOrderGroups converts execution order groups to stages. It returns nil if all projects use Terragrunt, whose
// dependencies define the order.
func (m *migration) convertOrderGroups(projects []project) []rules.Stage {
	const key = "execution_order_group"
	groups := map[int]unit.Globs{}
	for _, p := range projects {
		groups[p.OrderGroup] = append(groups[p.OrderGroup], unit.EscapeGlob(p.getDir()))
	}
	if len(groups) <= 1 {
		return nil
	}
	if !slices.ContainsFunc(projects, func(p project) bool { return !m.isTerragrunt(p) }) {
		m.addInfo(key, "", "Units are ordered by their dependency blocks. If the groups put staging before production, add stages.")
		return nil
	}
	var stages []rules.Stage
	var earlierStageGlobs unit.Globs
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		for _, p := range projects {
			if p.OrderGroup == group && earlierStageGlobs.Covers(p.getDir()) {
				m.addTodo(key, p.getLabel(), "An earlier stage covers a parent of its directory. Order the two with depends_on.")
			}
		}
		earlierStageGlobs = append(earlierStageGlobs, groups[group]...)
		stages = append(stages, rules.Stage{Name: "group-" + strconv.Itoa(group), Units: groups[group]})
	}
	return stages
}

// reportRequirements adds notes for the apply requirements that have no Terrace setting, and reports whether they
// include mergeable.
func (m *migration) reportRequirements(requirements []string, location string) bool {
	for _, requirement := range requirements {
		switch key := "apply_requirements: " + requirement; requirement {
		case "mergeable":
		case "approved":
			m.addInfo(key, location, "One approval is the default.")
		case "undiverged":
			m.addInfo(key, location, "Plans use the merge with the base branch, and a push there invalidates the affected plans.")
		case "policies_passed":
			m.addInfo(key, location, "A denial always blocks the apply.")
		default:
			m.addTodo(key, location, "Unknown requirement.")
		}
	}
	if requirements != nil && !slices.Contains(requirements, "approved") {
		m.addTodo("apply_requirements without approved", location,
			"Terrace requires one approval. For none, set approvals: 0 in the server's rules.")
	}
	return slices.Contains(requirements, "mergeable")
}
