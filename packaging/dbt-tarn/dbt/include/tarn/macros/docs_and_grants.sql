{% macro tarn__alter_relation_comment(relation, comment) %}
  comment on {{ tarn_kind(relation) }} {{ relation }} is {{ adapter.literal(comment) }}
{% endmacro %}

{% macro tarn__alter_column_comment(relation, columns) %}
  begin;
  {% for name, column in columns.items() %}
    comment on column {{ relation }}.{{ adapter.quote(name) }} is {{ adapter.literal(column.description) if column.description else "null" }};
  {% endfor %}
  commit
{% endmacro %}

{% macro tarn__get_catalog(information_schema, schemas) %}
  {% call statement("catalog", fetch_result=true) %}
    with relations as (
      select database_name, schema_name, table_name, 'BASE TABLE' as table_type, comment from duckdb_tables()
      union all
      select database_name, schema_name, view_name, 'VIEW', comment from duckdb_views()
      where not ends_with(view_name, '$definition')
    )
    select database_name as table_database, schema_name as table_schema, table_name, table_type,
      relations.comment as table_comment, column_name, column_index, data_type as column_type,
      listed.comment as column_comment, null::text as table_owner
    from relations join duckdb_columns() listed using (database_name, schema_name, table_name)
    where lower(database_name) = lower({{ adapter.literal(information_schema.database) }})
      and lower(schema_name) in ({% for name in schemas %}lower({{ adapter.literal(name) }}){{ ", " if not loop.last }}{% endfor %})
    order by schema_name, table_name, column_index
  {% endcall %}
  {{ return(load_result("catalog").table) }}
{% endmacro %}

{% macro tarn__get_show_grant_sql(relation) %}
  show grants on {{ tarn_kind(relation if relation.type else load_relation(relation)) }} {{ relation }}
{% endmacro %}

{% macro tarn_grantees(grantees) %}
  {%- for name in grantees %}{{ adapter.quote(name) }}{{ ", " if not loop.last }}{% endfor -%}
{% endmacro %}

{% macro tarn__get_grant_sql(relation, privilege, grantees) -%}
  grant {{ privilege }} on {{ tarn_kind(relation) }} {{ relation }} to {{ tarn_grantees(grantees) }}
{%- endmacro %}

{% macro tarn__get_revoke_sql(relation, privilege, grantees) -%}
  revoke {{ privilege }} on {{ tarn_kind(relation) }} {{ relation }} from {{ tarn_grantees(grantees) }}
{%- endmacro %}
