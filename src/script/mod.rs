//! Users' programs as mappers, combiners and reducers.
