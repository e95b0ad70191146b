package stream

import (
	"context"
	"errors"
)

// Damage is records that a disk stream cannot give.
type Damage struct {
	Loss
	// Name is the segment that should hold them, or the stream's folder if that is gone.
	Name string
}

// Check reads the whole stream. If needed is set, records after it that are gone count as damaged too.
func (d *Disk) Check(ctx context.Context, needed Position) (found []Damage, err error) {
	all, err := d.visibleSegments()
	if err != nil || len(all) == 0 {
		return nil, err
	}
	after, err := parsePosition(needed)
	if err != nil {
		return nil, err
	}
	if needed != "" && after+1 < all[0].prior {
		found = append(found, Damage{Loss{DiskPartition, (after + 1).position(), (all[0].prior - 1).position(), true}, d.dir})
	}
	r := &diskReader{disk: d}
	defer r.Close()
	for ctx.Err() == nil {
		records, err := r.available()
		loss, lost := errors.AsType[*Loss](err)
		if !lost && (err != nil || len(records) == 0) {
			return found, err
		}
		if !lost || loss.Trimmed {
			continue
		}
		damage := Damage{*loss, d.dir}
		for _, s := range all {
			if s.reaches(r.next - 1) {
				damage.Name = s.name
			}
		}
		found = append(found, damage)
	}
	return found, ctx.Err()
}
