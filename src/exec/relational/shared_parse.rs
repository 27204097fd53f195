//! Parses a chunk once for the mappers of several jobs, which read it alike but for the fields that they use.

use std::any::Any;
use std::collections::BTreeMap;

use bumpalo::Bump;

use super::map::TableMapper;
use crate::Result;
use crate::format::{BlockVisitor, Chunk, Reading};
use crate::plan::{Map, MapOutput};
use crate::value::Block;

struct Member<'m, 'o> {
    mapper: &'m mut TableMapper,
    out: &'m mut MapOutput<'o>,
    /// How many of the coming rows it has had already, in a block that another has refused.
    ahead: usize,
}

/// Gives each mapper's output what [`Map::map`] would.
pub(crate) fn map_together(maps: &mut [Box<dyn Map>], chunk: &Chunk, outs: &mut [MapOutput]) -> Result<()> {
    // Those that need rows one by one would slow the others down, so they have a parse of their own.
    let mut parses = BTreeMap::<_, Vec<_>>::new();
    for (map, out) in maps.iter_mut().zip(outs) {
        if !(&**map as &dyn Any).is::<TableMapper>() {
            map.map(chunk, out)?;
        } else if let Some(mapper) = (&mut **map as &mut dyn Any).downcast_mut::<TableMapper>()
            && !mapper.pass_over(chunk, out)
        {
            let kind = (mapper.takes_blocks(out), mapper.has_refused);
            parses.entry(kind).or_default().push(Member { mapper, out, ahead: 0 });
        }
    }
    parses.into_iter().try_for_each(|((takes_blocks, _), mut members)| match &mut members[..] {
        [Member { mapper, out, .. }] => mapper.map(chunk, out),
        _ => parse(&mut members, chunk, takes_blocks),
    })
}

fn parse(members: &mut Vec<Member>, chunk: &Chunk, takes_blocks: bool) -> Result<()> {
    let readings = Vec::from_iter(members.iter().map(|member| member.mapper.reading()));
    let reading = readings[0].using(|field| readings.iter().any(|reading| reading.uses(field)));
    let mut arena = Bump::new();
    let take_block: BlockVisitor<Vec<Member>> = &mut |block, late, members| {
        let mut is_taken = true;
        for member in &mut *members {
            arena.reset();
            let own = used_part(&block, member.mapper.reading(), &arena);
            match member.mapper.take_block(own, late, member.out)? {
                true => member.ahead = block.rows,
                false => (member.mapper.has_refused, is_taken) = (true, false),
            }
        }
        if is_taken {
            members.iter_mut().for_each(|member| member.ahead = 0);
        }
        Ok(is_taken)
    };
    reading.for_each(chunk, members, takes_blocks.then_some(take_block), |row, members| {
        for Member { mapper, out, ahead } in members {
            match ahead.checked_sub(1) {
                Some(fewer) => *ahead = fewer,
                None => mapper.take_parsed(row.as_ref().copied(), out)?,
            }
        }
        Ok(())
    })?;
    members.iter_mut().for_each(|member| member.mapper.add_counts(member.out));
    Ok(())
}

/// A filter moves every column that a block has.
fn used_part<'a>(block: &Block<'a>, reading: &Reading, arena: &'a Bump) -> Block<'a> {
    let columns =
        block.columns.iter().enumerate().map(|(field, column)| column.filter(|_| reading.uses(field)));
    Block { rows: block.rows, columns: columns.collect(), arena }
}
