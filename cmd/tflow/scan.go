package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// scanReport is what scan found in one meta graph.
type scanReport struct {
	Tags     []string  `json:"tags"`
	Findings []finding `json:"findings"`
	// Saver holds the checkpoint ops that do only what every saver does.
	Saver []finding `json:"saver"`
}

type finding struct {
	Op         string   `json:"op"`
	Effect     string   `json:"effect"`
	Nodes      int      `json:"nodes"`
	Signatures []string `json:"signatures"`
	InitOp     bool     `json:"init_op"`
	RestoreOp  bool     `json:"restore_op"`
	SaveOp     bool     `json:"save_op"`
}

func newScanCommand() *cobra.Command {
	var (
		model          modelFlags
		denylist       []string
		asJSON, strict bool
	)
	cmd := &cobra.Command{
		Use:   "scan DIR",
		Short: "List a model's ops that touch files, the network or Python",
		Long: `Scan lists the ops that can act outside the model, and says what reaches each:
a signature, an op that runs at load, or nothing. It runs nothing and needs no
libtensorflow. It goes by op type, so it cannot prove a model safe.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, tags, err := model.resolve(args)
			if err != nil {
				return err
			}
			effectOf := knownEffect
			if cmd.Flags().Changed("op_denylist") {
				denied := deniedEffects(denylist)
				if len(denied) == 0 {
					return usageErrorf("--op_denylist names no op")
				}
				effectOf = func(op string) string { return denied[op] }
			}
			metas, err := readMetaGraphs(dir, tags, tags == nil)
			if err != nil {
				return fmt.Errorf("scan: %w", err)
			}
			reports := make([]scanReport, len(metas))
			for i, meta := range metas {
				reports[i] = scanMetaGraph(meta, effectOf)
			}
			if err := printReports(cmd.OutOrStdout(), reports, asJSON); err != nil {
				return err
			}
			if strict && slices.ContainsFunc(reports, func(r scanReport) bool { return len(r.Findings) > 0 }) {
				return fmt.Errorf("scan: %q has findings, and --strict is set", dir)
			}
			return nil
		},
	}
	model.registerForAllTags(cmd)
	cmd.Flags().StringSliceVar(&denylist, "op_denylist", nil, "comma-separated `ops` to look for, in place of the built-in list")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with status 1 if there is a finding")
	return cmd
}

func knownEffect(op string) string { return string(graphdef.OpNamed(op).Access) }

func deniedEffects(ops []string) map[string]string {
	effects := map[string]string{}
	for _, op := range ops {
		if op = strings.TrimSpace(op); op != "" {
			effects[op] = "is on the denylist"
		}
	}
	return effects
}

// scanMetaGraph reports the ops for which effectOf has something to say.
func scanMetaGraph(meta *tfpb.MetaGraphDef, effectOf func(op string) string) scanReport {
	report := scanReport{Tags: tagsOf(meta), Findings: []finding{}, Saver: []finding{}}
	for _, use := range graphdef.Open(meta, nil).OpUses(func(op string) bool { return effectOf(op) != "" }) {
		f := finding{
			Op: use.Op, Effect: effectOf(use.Op), Nodes: use.Nodes, Signatures: append([]string{}, use.Signatures...),
			InitOp: use.Init, RestoreOp: use.Restore, SaveOp: use.Save,
		}
		if f.belongsToSaver() {
			report.Saver = append(report.Saver, f)
		} else {
			report.Findings = append(report.Findings, f)
		}
	}
	return report
}

// belongsToSaver is false for a checkpoint op that a signature or the init op
// reaches, and for a write during restore: those can touch any path.
func (f finding) belongsToSaver() bool {
	if f.InitOp || len(f.Signatures) > 0 {
		return false
	}
	access := graphdef.Access(f.Effect)
	return access == graphdef.ReadsCheckpoint || access == graphdef.WritesCheckpoint && !f.RestoreOp
}

func (f finding) reachedBy() string {
	var by []string
	if f.InitOp {
		by = append(by, "the init op (runs at load)")
	}
	if f.RestoreOp {
		by = append(by, "the restore op (runs at load)")
	}
	if f.SaveOp {
		by = append(by, "the save op")
	}
	for _, name := range f.Signatures {
		by = append(by, "signature "+printable(name))
	}
	if len(by) == 0 {
		return "no signature, and not at load"
	}
	return strings.Join(by, ", ")
}

func (r scanReport) writeText(w io.Writer) {
	printf(w, "Tag set: %s\n", joinPrintable(r.Tags, ","))
	if len(r.Findings) == 0 {
		printf(w, "  No findings.\n")
	}
	for _, f := range r.Findings {
		printf(w, "  %s\t%s\t%s\treached by %s\n", printable(f.Op), f.Effect, countOf(f.Nodes, "node"), f.reachedBy())
	}
	if len(r.Saver) > 0 {
		ops := make([]string, len(r.Saver))
		for i, f := range r.Saver {
			ops[i] = f.Op
		}
		printf(w, "  The saver's ordinary checkpoint ops: %s\n", strings.Join(ops, ", "))
	}
}
