package loop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hrun/eval/plan"
	"hrun/policy"
	"hrun/trace"
)

const (
	feedbackHeading  = "The task is not done yet. Fix what these checks found, then end your turn again."
	stallNudge       = "You are repeating the same calls and getting the same results. Do something different, or call give_up. If you repeat them again, the run ends."
	finishReminder   = "Call the finish tool with the result, or give_up if the task cannot be done."
	fumbleNudge      = "Your last tool call could not be read. Make it again, with arguments that are valid JSON and fit the tool."
	misprintReminder = "Your tool call was written as text, and was not run. Make the call again, with no other words in the reply."
	cutOffNudge      = "Your last reply was cut off, and none of its calls ran. Go on with the task."
	scratchNudge     = "The workspace has been rebuilt. Your changes are there, but ignored files, build output, empty folders and $TMPDIR are as before your first command."
	unknownOutcome   = "Error: hrun was interrupted during this call, and its outcome is unknown. It may have acted outside the workspace, so it was not run again. Its changes to the workspace are undone."
	stoppedPartway   = "Error: the command was stopped, and its changes to the workspace undone, because it needed approval for: "
	approvedSince    = ". That is now approved. What came before may have acted outside the workspace, so it was not run again. Run the rest now."
	refusedSince     = ": approval was refused. The command was stopped there, and its changes to the workspace are undone."
	answerReminder   = "Your reply was empty. Go on with the task, or give your final answer."

	// maxRulesBytes keeps a long policy from filling every request.
	maxRulesBytes = 1500
)

// reminders tell an agent how to end its turn.
var reminders = []string{misprintReminder, finishReminder, answerReminder}

// systemPrompt holds nothing that differs between runs of a plan, so that
// providers' caches hit across them.
func (a *agent) systemPrompt() string {
	p, agent := a.Plan, a.spec
	lines := []string{"You work unattended on the files of a workspace, through tools. Paths are relative to it. A denied call stays denied: find another way."}
	if p.Outsiders[a.provider] != nil {
		lines = []string{"You work unattended on the files of your working folder. A change that the rules do not allow is undone."}
	}
	if rules := describeRules(slices.Concat(p.Policy, a.narrow)); rules != "" && len(rules) <= maxRulesBytes {
		lines = append(lines, rules)
	}
	if p.Commit != nil && p.Commit.Message == "" && a.depth == 0 && slices.Contains(a.offered, "git_commit") {
		lines = append(lines, "Commit all your changes with git_add and git_commit.")
	}
	if agent.User != nil {
		lines = append(lines, "A user is there. To ask or tell them something, reply and call no tool.")
	}
	if agent.Output != nil {
		lines = append(lines, "When the task is done, call finish.")
	} else {
		lines = append(lines, "When the task is done, reply with your answer and call no tool.")
	}
	if a.has(plan.SkillTool) {
		lines = append(lines, "", "Where one of these skills fits your work, load it first with the skill tool:")
		for _, skill := range p.Skills {
			lines = append(lines, skill.Name+": "+skill.Description)
		}
	}
	for _, text := range []string{p.Instructions, agent.System} {
		if text != "" {
			lines = append(lines, "", text)
		}
	}
	return strings.Join(lines, "\n")
}

// describeRules tells the model what it may change and run, which saves it
// steps. Rules on reading are left out, since they name what is withheld.
func describeRules(lists []policy.List) string {
	verbs := map[policy.Effect]string{policy.Allow: "You may", policy.Ask: "With approval you may", policy.Deny: "You may not"}
	objects := map[policy.Action]string{policy.Write: "write", policy.Exec: "run", policy.Net: "connect to"}
	var lines []string
	for _, list := range lists {
		var patterns []string
		for _, p := range list.Patterns {
			patterns = append(patterns, p.Text)
		}
		if object := objects[list.Action]; object != "" && len(patterns) > 0 {
			lines = append(lines, fmt.Sprintf("%s %s: %s", verbs[list.Effect], object, strings.Join(patterns, ", ")))
		}
	}
	return strings.Join(lines, "\n")
}

// feedback tells what checks found.
func feedback(checks []trace.Checked) (text string) {
	for _, c := range checks {
		if c.Status == trace.CheckFailed {
			text += fmt.Sprintf("\n\nCheck %q failed:\n%s", c.Name, cmp.Or(c.Feedback, c.Detail))
		}
	}
	return text
}
