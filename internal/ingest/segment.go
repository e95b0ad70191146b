package ingest

import (
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// tracking reports whether the load brings Segment's history, which follows the collector's rules.
func (j *job) tracking() bool { return j.Reading.As == wrangle.AsSegment }

// trackingDef is what a new table starts from if the collector is to share it, and else nil.
func (j *job) trackingDef() *schema.Table {
	if !j.tracking() {
		return nil
	}
	def := wrangle.TrackingDef()
	if j.Timezone != "" {
		def.Timezone = j.Timezone
	}
	return def
}
