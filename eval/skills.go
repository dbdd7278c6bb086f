package eval

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hrun/eval/plan"
	"hrun/lang"
	"hrun/lang/funcs"
	"hrun/trace/patch"
)

const (
	skillFile = plan.SkillFile
	// Each of these goes with every request.
	maxInstructionBytes, maxSkills, maxSkillDescription = 256 << 10, 200, 1024
	maxSkillFiles                                       = 500
)

// resolve returns the file or folder that an item of a list names, unless that is secret.
func (u *unit) resolve(item field) (string, error) {
	resolved, err := u.functions(item.at()).Resolve(item.text())
	return resolved, cmp.Or(funcs.Refuse(item.text(), resolved), err)
}

// instructions returns the files of a list, as text for a system prompt.
func (u *unit) instructions(f field) (all string) {
	for _, item := range f.items() {
		if !item.known() {
			continue
		}
		resolved, err := u.resolve(item)
		var text []byte
		if err == nil {
			text, err = lang.ReadText(u.Disk, resolved)
		}
		if err != nil {
			u.invalid(item, "%q cannot be read: %v. The path is relative to %s.", item.text(), lang.Cause(err), item.file.Name)
			continue
		}
		u.noteRead(item.at(), resolved, nil)
		all += fmt.Sprintf("\n\n[Instructions from %s:]\n%s", filepath.Base(item.text()), strings.TrimSpace(string(text)))
	}
	if len(all) > maxInstructionBytes {
		u.invalid(f, "They go with every request, and may have %d KiB in all. Make the long ones skills.", maxInstructionBytes>>10)
	}
	return strings.TrimSpace(all)
}

// skills returns those in the folders of a list. Each is a skill, or holds some.
func (u *unit) skills(f field) (all []plan.Skill) {
	for _, item := range f.items() {
		if !item.known() {
			continue
		}
		found, err := u.skillsIn(item)
		if err != nil {
			u.invalid(item, "%q cannot be used: %v.", item.text(), lang.Cause(err))
		}
		for _, skill := range found {
			if slices.ContainsFunc(all, func(other plan.Skill) bool { return other.Name == skill.Name }) {
				u.invalid(item, "Two skills are named %q. Rename one.", skill.Name)
			}
			all = append(all, skill)
		}
	}
	if len(all) > maxSkills {
		u.invalid(f, "There are %d, and the most is %d.", len(all), maxSkills)
	}
	return all
}

func (u *unit) skillsIn(item field) (all []plan.Skill, err error) {
	top, err := u.resolve(item)
	if err == nil {
		err = u.requireFolder(top)
	}
	if err != nil {
		return nil, err
	}
	all, known := u.skillFolders[top]
	if !known {
		if all, err = u.skillsAt(top); err != nil {
			return nil, err
		}
		u.skillFolders[top] = all
	}
	for _, skill := range all {
		for _, file := range skill.Files {
			u.noteRead(item.at(), file.Path, nil)
		}
	}
	return all, nil
}

// skillsAt reads the skill that a folder is, or else those in it, which may be links.
func (u *unit) skillsAt(top string) (all []plan.Skill, err error) {
	disk, folders := funcs.Scope{Disk: u.Disk, Dir: top}, []string{"."}
	if _, err := disk.Resolve(skillFile); err != nil {
		if folders, err = u.Disk.Names(top); err != nil {
			return nil, err
		}
	}
	for _, folder := range folders {
		if _, err := disk.Resolve(folder + "/" + skillFile); err != nil {
			continue
		}
		disk := funcs.Scope{Disk: u.Disk, Dir: filepath.Join(top, folder)}
		skill, err := readSkill(disk)
		if err != nil {
			return nil, fmt.Errorf("%s: %v", path.Join(folder, skillFile), lang.Cause(err)) //nolint:errorlint // Its cause is not to be taken out again.
		}
		all = append(all, skill)
	}
	if len(all) == 0 {
		return nil, errors.New("neither it nor a folder in it has a " + skillFile)
	}
	return all, nil
}

// readSkill reads the one in a scope's folder.
func readSkill(in funcs.Scope) (plan.Skill, error) {
	skill := plan.Skill{Name: filepath.Base(in.Dir)}
	names, err := in.Files(".", "**")
	if err != nil {
		return skill, err
	} else if len(names) > maxSkillFiles {
		return skill, fmt.Errorf("its folder has more than %d files", maxSkillFiles)
	} else if !slices.Contains(names, skillFile) {
		return skill, errors.New("it is a secret, or no file")
	}
	for _, name := range names {
		file := plan.Attachment{Name: name}
		file.Path, _ = in.Resolve(name) // It has just been listed, and reading it tells of any change.
		content, err := contentOf(in.Disk, file)
		if err != nil {
			return skill, fmt.Errorf("%s: %w", name, err)
		}
		file.Hash = patch.Sum(content)
		skill.Files = append(skill.Files, file)
	}
	text, err := lang.ReadText(in.Disk, skill.Files[slices.Index(names, skillFile)].Path)
	if err != nil {
		return skill, err
	}
	var front struct{ Name, Description string }
	// Editors and web pages leave these, and YAML would not take them for white space.
	plain, opened := strings.CutPrefix(strings.TrimSpace(strings.NewReplacer("\r", "\n", "\u00a0", " ").Replace(string(text))), "---")
	head, _, closed := strings.Cut(plain, "\n---")
	if !opened || !closed {
		return skill, errors.New("it must begin with its name and description, between lines of ---")
	} else if err := yaml.Unmarshal([]byte(head), &front); err != nil && strings.Contains(err.Error(), "mapping values") {
		return skill, fmt.Errorf("%w; a description with a colon in it needs quotes", err)
	} else if err != nil {
		return skill, err
	}
	skill.Name, skill.Description = cmp.Or(front.Name, skill.Name), strings.Join(strings.Fields(front.Description), " ")
	if skill.Description == "" || len([]rune(skill.Description)) > maxSkillDescription {
		return skill, fmt.Errorf("it needs a description of at most %d characters", maxSkillDescription)
	}
	return skill, nil
}
