"""Wire types by domain. Import them under `TYPE_CHECKING`: building them costs more than a whole start-up."""
